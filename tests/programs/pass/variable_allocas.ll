; An array of pairs, a new alloca in each round of a loop, and a stack object of variable size.
; RESULT: 42
; SHOWS: run
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)

define i64 @run() #0 gc "stackmap" {
entry:
  %three = call i64 @opaque(i64 3)
  %pairs = alloca { i64, %gc }, i64 %three
  %object = alloca i64, i64 %three, !stackmap.object !{}
  %last = getelementptr { i64, %gc }, ptr %pairs, i64 2, i32 1
  %thirty = call %gc @box(i64 30)
  store %gc %thirty, ptr %last
  %six = call %gc @box(i64 6)
  %second = getelementptr i64, ptr %object, i64 2
  store i64 2, ptr %object
  store %gc %six, ptr %second
  %saved = call ptr @llvm.stacksave()
  br label %loop
loop:
  %round = phi i64 [ 1, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  %cell = alloca %gc
  %box = call %gc @box(i64 %round)
  store %gc %box, ptr %cell
  call void @escape(ptr %cell)
  call void @gc_collect()
  %again = load %gc, ptr %cell
  %number = load i64, %gc %again
  %more = add i64 %sum, %number
  %next = add i64 %round, 1
  %goes_on = icmp ule i64 %next, %three
  br i1 %goes_on, label %loop, label %done
done:
  call void @llvm.stackrestore(ptr %saved)
  call void @gc_collect()
  %a = load %gc, ptr %last
  %b = load %gc, ptr %second
  %x = load i64, %gc %a
  %y = load i64, %gc %b
  %both = add i64 %x, %y
  %result = add i64 %both, %more
  ret i64 %result
}
