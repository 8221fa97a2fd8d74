; A payload is read as a GC pointer only if the tag says so. The numbers here lie within the heap,
; where the collector would notice one.
; RESULT: 42
@union = global [2 x i64] zeroinitializer, align 8
@wanted = global i1 true

define i64 @use_later(%gc %box) alwaysinline gc "stackmap" {
  call void @gc_collect()
  %is_wanted = load i1, ptr @wanted
  br i1 %is_wanted, label %use, label %skip
use:
  %n = load i64, %gc %box
  ret i64 %n
skip:
  ret i64 0
}

define i64 @in_global(%gc %other) #0 gc "stackmap" {
entry:
  %tag = load i64, ptr @union, align 8
  %is_object = icmp ne i64 %tag, 0
  br i1 %is_object, label %object, label %chosen
object:
  %payload = load %gc, ptr getelementptr (i64, ptr @union, i64 1), align 8
  br label %chosen
chosen:
  %box = phi %gc [ %payload, %object ], [ %other, %entry ]
  %n = call i64 @use_later(%gc %box)
  ret i64 %n
}

; Having seen both words read as numbers, LLVM knows that it may load both as pointers.
define i64 @on_heap(%gc %a, %gc %b, i1 %is_in_a) #0 gc "stackmap" {
  %y = load i64, %gc %a, align 8
  %z = load i64, %gc %b, align 8
  %hash = xor i64 %y, %z
  %at = select i1 %is_in_a, %gc %a, %gc %b
  %box = load %gc, %gc %at, align 8
  %n = call i64 @use_later(%gc %box)
  call i64 @opaque(i64 %hash)
  ret i64 %n
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 21)
  %address = ptrtoint %gc %box to i64
  %number = add i64 %address, 16
  store i64 %number, ptr getelementptr (i64, ptr @union, i64 1), align 8
  %first = call i64 @in_global(%gc %box)
  %with_number = call %gc @box(i64 %number)
  %with_box = call %gc @gc_alloc(i64 1, i64 1)
  store %gc %box, %gc %with_box, align 8
  %second = call i64 @on_heap(%gc %with_number, %gc %with_box, i1 false)
  %sum = add i64 %first, %second
  ret i64 %sum
}
