; A landing pad of type token needs a constant and an object.
; RESULT: 42
; SHOWS: run
define i64 @add(%gc %immediate, %gc %box) #0 gc "stackmap" {
  %bits = ptrtoint %gc %immediate to i64
  %n = load i64, %gc %box
  %sum = add i64 %bits, %n
  ret i64 %sum
}

define i64 @run() #0 gc "stackmap" personality ptr @__gxx_personality_v0 {
  %immediate = inttoptr i64 41 to %gc
  %box = call %gc @box(i64 1)
  invoke void @collect_and_throw(i64 1) to label %fine unwind label %caught
fine:
  ret i64 0
caught:
  landingpad token catch ptr null
  %sum = call i64 @add(%gc %immediate, %gc %box)
  ret i64 %sum
}
