; The visitor must get only the base of a deopt value, from a call and from an invoke.
; RESULT: 42
; SHOWS: derived
define i64 @run() #0 gc "stackmap" personality ptr @__gxx_personality_v0 {
  %box = call %gc @box(i64 39)
  %field = getelementptr i64, %gc %box, i64 3
  %slice = insertvalue { %gc, i64 } { %gc null, i64 5 }, %gc %field, 0
  call void @gc_collect() [ "deopt"({ %gc, i64 } %slice) ]
  invoke void @gc_collect() [ "deopt"(%gc %field) ] to label %fine unwind label %caught
fine:
  %number = load i64, %gc %field
  ret i64 %number
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  ret i64 0
}
