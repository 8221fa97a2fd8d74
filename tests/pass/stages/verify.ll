;;; a pointer that was not relocated
; RUN: stackmap-verify
; CHECK: a GC pointer is used after a safepoint that did not relocate it
define %gc @f(%gc %p) "stackmap-finished" gc "statepoint-example" {
  call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0)
  ret %gc %p
}

;;; a safepoint with no record
; RUN: stackmap-verify
; CHECK: a safepoint has no record
define void @f() "stackmap-finished" gc "statepoint-example" {
  call void @gc_collect()
  ret void
}

;;; an alloca that is not listed
; RUN: stackmap-verify
; CHECK: a live alloca's slots are not listed
define void @f() "stackmap-finished" gc "statepoint-example" {
  %slot = alloca %gc
  call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0)
  ret void
}

;;; lowering what was never prepared
; RUN: stackmap-lower
; CHECK: the pass's first stages have not seen this function
define void @f() gc "stackmap" {
  ret void
}

;;; a cast that an optimiser made while the plug-in was away
; RUN: stackmap
; CHECK: an optimiser has run on this function without the plug-in
define i64 @f(%gc %p) "stackmap-progress"="protected" gc "stackmap" {
  %bits = ptrtoint %gc %p to i64
  ret i64 %bits
}

;;; a part that another pass has made a function of
; RUN: stackmap-prepare,stackmap-protect,function(loop-simplify),loop-extract,stackmap-lower
; CHECK: a pass has made this function from a part of a managed one
define void @f(%gc %p) gc "stackmap" {
  %first = load volatile i1, %gc %p
  br i1 %first, label %head, label %done
head:
  %again = load volatile i1, %gc %p
  br i1 %again, label %head, label %done
done:
  call void @gc_collect()
  ret void
}

;;; a placeholder that was not removed
; RUN: stackmap-verify
; CHECK: a placeholder is left
declare i64 @stackmap.convert.p1.i64(%gc) "stackmap-placeholder" "gc-leaf-function"
define i64 @f(%gc %p) "stackmap-finished" gc "statepoint-example" {
  %bits = call i64 @stackmap.convert.p1.i64(%gc %p)
  ret i64 %bits
}

;;; a scalable vector that an optimiser has kept across a call
; RUN: stackmap-lower
; CHECK: the vectoriser has kept a scalable vector
define void @f(%gc %p) "stackmap-progress"="protected" gc "stackmap" {
  %many = load volatile <vscale x 2 x %gc>, %gc %p
  call void @gc_collect()
  store volatile <vscale x 2 x %gc> %many, %gc %p
  ret void
}
