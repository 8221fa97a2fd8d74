;;; two objects are compared by address, but null and one object's parts are not
; RUN: stackmap-prepare,stackmap-protect
; CHECK: [[A:%.*]] = call i64 @stackmap.convert.p1.i64(ptr addrspace(1) %a)
; CHECK: %same = icmp eq i64 [[A]],
; CHECK: %is_null = icmp eq ptr addrspace(1) %a, null
; CHECK: %before = icmp ult ptr addrspace(1) %a, %end
define void @f(%gc %a, %gc %b, i64 %n) gc "stackmap" {
  %same = icmp eq %gc %a, %b
  %is_null = icmp eq %gc %a, null
  %end = getelementptr i8, %gc %a, i64 %n
  %before = icmp ult %gc %a, %end
  ret void
}

;;; a parameter that may be interior is not even compared with null
; RUN: stackmap-prepare,stackmap-protect
; CHECK: %is_null = icmp eq i64 %{{.*}}, 0
define i1 @callee(%gc %field) gc "stackmap" {
  %is_null = icmp eq %gc %field, null
  call void @gc_collect()
  ret i1 %is_null
}
define void @f(%gc %p) gc "stackmap" {
  %field = getelementptr i64, %gc %p, i64 1
  call i1 @callee(%gc %field)
  ret void
}

;;; a load gets a fence, unless it reads a slot or its result is used up at once
; RUN: stackmap-prepare,stackmap-protect
; CHECK: %kept = load
; CHECK-NEXT: @stackmap.convert.p1.p1(ptr addrspace(1) %kept)
; CHECK-NOT: @stackmap.convert
; CHECK: ret ptr
define %gc @f(%gc %p) gc "stackmap" {
  %root = alloca %gc
  call void @escape(ptr %root)
  %kept = load %gc, %gc %p
  %slot = load %gc, ptr %root
  %brief = load %gc, %gc %p
  store %gc %slot, %gc %brief
  call void @gc_collect()
  store %gc %slot, %gc %kept
  ret %gc %slot
}

;;; a thread-local's address is found where it is used
; RUN: stackmap-prepare,stackmap-protect
; CHECK: [[START:%.*]] = call ptr @stackmap.thread_local.p0(ptr @buffer)
; CHECK: [[FIELD:%.*]] = getelementptr {{.*}} [[START]]
; CHECK: store i64 0, ptr [[FIELD]]
@buffer = external thread_local global [2 x i64]
define void @f() gc "stackmap" {
  store i64 0, ptr getelementptr (i64, ptr @buffer, i64 1)
  ret void
}

;;; a safepoint may change a slot, whatever `tail` says
; RUN: stackmap-prepare,stackmap-protect
; CHECK: {{^ *}}call void @gc_collect()
define %gc @f(%gc %p, i64 %i) gc "stackmap" {
  %slots = alloca [4 x %gc]
  %one = getelementptr %gc, ptr %slots, i64 %i
  store %gc %p, ptr %one
  tail call void @gc_collect()
  %again = load %gc, ptr %slots
  ret %gc %again
}

;;; a bump pointer of GC type is stored as a base of its own
; RUN: stackmap-prepare,stackmap-check,stackmap-protect
; CHECK: [[NEXT:%.*]] = call ptr addrspace(1) @stackmap.convert.p1.p1(ptr addrspace(1) %next)
; CHECK-NEXT: store ptr addrspace(1) [[NEXT]], ptr @free
@free = external global %gc
define %gc @f() gc "stackmap" {
  %object = load %gc, ptr @free
  %next = getelementptr i8, %gc %object, i64 16
  store %gc %next, ptr @free
  ret %gc %object
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.interior", i32 1}
