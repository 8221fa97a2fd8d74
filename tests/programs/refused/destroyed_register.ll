; Across a preserve_most call, LLVM keeps roots in registers that C's convention does not save.
@root = global %gc null

define preserve_mostcc void @callee() #0 {
  call void @gc_collect()
  ret void
}

define i64 @run() #0 gc "statepoint-example" {
  %p0 = load volatile %gc, ptr @root
  %p1 = load volatile %gc, ptr @root
  %p2 = load volatile %gc, ptr @root
  %p3 = load volatile %gc, ptr @root
  %p4 = load volatile %gc, ptr @root
  %p5 = load volatile %gc, ptr @root
  %p6 = load volatile %gc, ptr @root
  %p7 = load volatile %gc, ptr @root
  %p8 = load volatile %gc, ptr @root
  %p9 = load volatile %gc, ptr @root
  %p10 = load volatile %gc, ptr @root
  %p11 = load volatile %gc, ptr @root
  %p12 = load volatile %gc, ptr @root
  %p13 = load volatile %gc, ptr @root
  call preserve_mostcc void @callee()
  store volatile %gc %p0, ptr @root
  store volatile %gc %p1, ptr @root
  store volatile %gc %p2, ptr @root
  store volatile %gc %p3, ptr @root
  store volatile %gc %p4, ptr @root
  store volatile %gc %p5, ptr @root
  store volatile %gc %p6, ptr @root
  store volatile %gc %p7, ptr @root
  store volatile %gc %p8, ptr @root
  store volatile %gc %p9, ptr @root
  store volatile %gc %p10, ptr @root
  store volatile %gc %p11, ptr @root
  store volatile %gc %p12, ptr @root
  store volatile %gc %p13, ptr @root
  ret i64 0
}
