; Allocators give a plain pointer and an integer. Each is cast at once, and used only in a later block.
; RESULT: 42
@wanted = global i1 true

define i64 @run() #0 gc "stackmap" {
  %plain = call ptr @box(i64 40)
  %first = addrspacecast ptr %plain to %gc
  %word = call i64 @box(i64 2)
  %second = inttoptr i64 %word to %gc
  call void @gc_collect()
  %is_wanted = load i1, ptr @wanted
  br i1 %is_wanted, label %use, label %skip
use:
  %a = load i64, %gc %first
  %b = load i64, %gc %second
  %sum = add i64 %a, %b
  ret i64 %sum
skip:
  ret i64 0
}
