; C holds the only root of an object, in every mode of the driver, such as on a copied stack.
; RESULT: 42
define i64 @callee(%gc %unused, i64 %number) #0 gc "stackmap" {
  %box = call %gc @box(i64 %number)
  call void @gc_collect()
  %same = load i64, %gc %box
  ret i64 %same
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 40)
  %sum = call i64 @through_scope(ptr @callee, %gc %box, i64 2) "stackmap-managed"
  ret i64 %sum
}
