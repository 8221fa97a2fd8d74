declare %gc @box_in_place(i64) "gc-leaf-function"

; Keeps a box across the call, and returns what is in it then. The frame is large, so that a few have
; room for a mark.
define i64 @hold(i64 %number, ptr %callee, ptr %data) #0 gc "stackmap" {
  %room = alloca [1500 x i8]
  %box = call %gc @box_in_place(i64 %number)
  call void asm sideeffect "", "r"(ptr %room)
  call void %callee(ptr %data)
  %kept = load volatile i64, %gc %box
  ret i64 %kept
}
