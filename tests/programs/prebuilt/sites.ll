; Each kind of site, for describe.c. @entry must come first.
declare void @print_deopt_values()
declare void @llvm.experimental.stackmap(i64, i32, ...)
declare void @llvm.experimental.patchpoint.void(i64, i32, ptr, i32, ...)

define i64 @entry(i64 %n) #0 gc "statepoint-example" {
  %p = call %gc @box(i64 1233)
  %next = getelementptr i64, %gc %p, i64 %n
  %small = trunc i64 %n to i32
  call void @print_deopt_values() "statepoint-id"="7" [ "deopt"(i64 5000000000, i64 -3, i32 %small) ]
  call void @gc_collect() [ "deopt"(i64 %n) ]
  call void @in_dynamic_frame(%gc %p, i64 %n)
  %v = load i64, %gc %next
  ret i64 %v
}

define internal void @in_dynamic_frame(%gc %p, i64 %n) #0 gc "statepoint-example" {
  %locals = alloca i64, i64 %n
  call void @escape(ptr %locals)
  call void @gc_collect()
  %v = load volatile i64, %gc %p
  ret void
}

define i64 @patchable(i64 %a, i64 %b) #0 {
  call anyregcc void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(
      i64 8, i32 16, ptr null, i32 1, i64 %a)
  ret i64 %b
}

; It has the shape of a statepoint.
define void @look_alike() #0 {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 9, i32 0, i64 0, i64 0, i64 0)
  ret void
}
