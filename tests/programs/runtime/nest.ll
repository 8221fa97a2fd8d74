declare %gc @box_in_place(i64) "gc-leaf-function"

; Returns the bottom's result plus 0 + 1 + ... + %depth, with one root in each frame.
define i64 @nest(i64 %depth, ptr %bottom) #0 gc "statepoint-example" {
  %p = call %gc @box_in_place(i64 %depth)
  %done = icmp eq i64 %depth, 0
  br i1 %done, label %last, label %deeper
last:
  %a = call i64 %bottom()
  br label %back
deeper:
  %less = sub i64 %depth, 1
  %b = call i64 @nest(i64 %less, ptr %bottom)
  br label %back
back:
  %r = phi i64 [ %a, %last ], [ %b, %deeper ]
  %v = load volatile i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}

; Returns 42 if the callee throws. The frame is so large that a mark would go just below it.
define i64 @catcher(ptr %callee) #0 gc "statepoint-example" personality ptr @__gxx_personality_v0 {
  %room = alloca [16384 x i8]
  call void @escape(ptr %room)
  %p = call %gc @box_in_place(i64 42)
  %r = invoke i64 %callee() to label %returned unwind label %caught
returned:
  ret i64 %r
caught:
  %pad = landingpad token catch ptr null
  %v = load volatile i64, %gc %p
  ret i64 %v
}

; Returns what the callee has put in its stack object, which is a count and then a pointer.
define i64 @lender(ptr %callee) #0 gc "statepoint-example" {
  %cell = alloca { i64, %gc }
  %cell.p = getelementptr i64, ptr %cell, i64 1
  store i64 1, ptr %cell
  store %gc null, ptr %cell.p
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(void (ptr)) %callee, i32 1, i32 0, ptr %cell.p, i32 0, i32 0) [ "gc-live"(ptr %cell) ]
  %p = load volatile %gc, ptr %cell.p
  %v = load i64, %gc %p
  ret i64 %v
}
