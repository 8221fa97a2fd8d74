; @middle, whose locals the test adds, keeps a root across a call of CONVENTION. @run keeps its own
; in callee-saved registers if it may, which only @middle's prologue then saves.
define i64 @middle(i64 %n) #0 gc "statepoint-example" {
  LOCALS
  %kept = call %gc @box(i64 40)
  call CONVENTION void @CALLEE()
  %v = load volatile i64, %gc %kept
  ret i64 %v
}

define i64 @run() #0 gc "statepoint-example" {
  %a = call %gc @box(i64 500)
  %b = call %gc @box(i64 6000)
  %n = call i64 @opaque(i64 24)
  %r = call i64 @middle(i64 %n)
  %x = load volatile i64, %gc %a
  %y = load volatile i64, %gc %b
  %s1 = add i64 %r, %x
  %s2 = add i64 %s1, %y
  ret i64 %s2
}
