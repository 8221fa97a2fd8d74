; The code generator crashes on a statepoint with either result.
; RESULT: 42
define {} @unit() #0 gc "stackmap" {
  call void @gc_collect()
  ret {} zeroinitializer
}

define {} @guarded() #0 gc "stackmap" personality ptr @__gxx_personality_v0 {
  %unit = invoke {} @unit() to label %fine unwind label %clean_up
fine:
  ret {} %unit
clean_up:
  %pad = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %pad
}

define { <3 x i1>, i64 } @flags_and(i64 %number) #0 gc "stackmap" {
  call {} @guarded()
  %both = insertvalue { <3 x i1>, i64 } zeroinitializer, i64 %number, 1
  ret { <3 x i1>, i64 } %both
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 40)
  %both = call { <3 x i1>, i64 } @flags_and(i64 2)
  %two = extractvalue { <3 x i1>, i64 } %both, 1
  %forty = load i64, %gc %box
  %sum = add i64 %forty, %two
  ret i64 %sum
}
