; Two variable allocas are freed together, and the newer one has no elements.
; RESULT: 42
; SHOWS: run
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 42)
  %none = call i64 @opaque(i64 0)
  %two = call i64 @opaque(i64 2)
  %saved = call ptr @llvm.stacksave()
  %older = alloca %gc, i64 %two
  %newer = alloca { i64, i64, %gc }, i64 %none
  call void @escape(ptr %older)
  call void @escape(ptr %newer)
  call void @llvm.stackrestore(ptr %saved)
  call void @gc_collect()
  %number = load i64, %gc %box
  ret i64 %number
}
