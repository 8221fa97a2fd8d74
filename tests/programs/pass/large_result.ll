; A result that no convention returns in registers, from a call and from an invoke.
; RESULT: 42
; SHOWS: two-roots
%many = type [10 x %gc]

define %many @make(i64 %n) #0 gc "stackmap" {
  %object = call %gc @box(i64 %n)
  %made = insertvalue %many zeroinitializer, %gc %object, 9
  ret %many %made
}

define i64 @run() #0 gc "stackmap" personality ptr @__gxx_personality_v0 {
  %a = call %many @make(i64 40)
  %b = invoke %many @make(i64 2) to label %made unwind label %pad
made:
  call void @gc_collect()
  %p = extractvalue %many %a, 9
  %q = extractvalue %many %b, 9
  %v = load i64, %gc %p
  %w = load i64, %gc %q
  %sum = add i64 %v, %w
  ret i64 %sum
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @gc_collect()
  resume { ptr, i32 } %exception
}
