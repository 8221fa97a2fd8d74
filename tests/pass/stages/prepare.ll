;;; a cast either way becomes a conversion
; RUN: stackmap-prepare
; CHECK: %bits = call i64 @stackmap.convert.p1.i64(ptr addrspace(1) %p)
; CHECK: %back = call ptr addrspace(1) @stackmap.convert.p0.p1(ptr %plain)
; CHECK: attributes {{.*}} memory(inaccessiblemem: read)
define %gc @f(%gc %p, ptr %plain) gc "stackmap" {
  %bits = ptrtoint %gc %p to i64
  %back = addrspacecast ptr %plain to %gc
  store i64 %bits, %gc %back
  ret %gc %back
}

;;; a function that uses GC pointers is managed, and one that does not is left alone
; RUN: stackmap-prepare
; CHECK: define void @uses({{.*}} gc "stackmap"
; CHECK: define void @plain() #{{[0-9]+}} {
; CHECK-NEXT: call void @uses({{.*}} #[[CALL:[0-9]+]]
; CHECK: attributes #[[CALL]] = { noinline }
define void @uses(%gc %p) {
  call void @gc_collect()
  ret void
}
define void @plain() {
  call void @uses(%gc null)
  ret void
}

;;; a module with no managed code is left alone
; RUN: stackmap
; CHECK-NOT: stackmap
; CHECK: declare noalias ptr @allocate()
declare noalias ptr @allocate()
define ptr @plain() {
  %new = call ptr @allocate()
  ret ptr %new
}

;;; what is untrue of a safepoint is removed, and a leaf keeps what is true
; RUN: stackmap-prepare
; CHECK: declare ptr addrspace(1) @allocate(i64){{$}}
; CHECK: declare i64 @length(ptr addrspace(1) noalias) #[[LEAF:[0-9]+]]
; CHECK: define i64 @f(ptr addrspace(1) %p, ptr dereferenceable(8) %plain)
; CHECK-NEXT: call ptr addrspace(1) @allocate(i64 8){{$}}
; CHECK-NEXT: load ptr addrspace(1), ptr addrspace(1) %p, align 8{{$}}
; CHECK: attributes #[[LEAF]] = { memory(argmem: read, inaccessiblemem: read)
declare noalias %gc @allocate(i64) allockind("alloc") allocsize(0) memory(inaccessiblemem: readwrite)
declare i64 @length(%gc noalias) memory(argmem: read) speculatable "gc-leaf-function"
define i64 @f(%gc noalias dereferenceable(8) %p, ptr noalias dereferenceable(8) %plain) gc "stackmap" {
  call noalias %gc @allocate(i64 8) nofree
  %field = load %gc, %gc %p, align 8, !invariant.load !{}, !dereferenceable !{i64 8}
  %n = call i64 @length(%gc %field)
  ret i64 %n
}

;;; polls stand on back edges, and at the entries that a cycle of calls can pass
; RUN: stackmap-prepare
; CHECK-LABEL: @loops(
; CHECK-NOT: @gc.safepoint_poll
; CHECK: head.again:
; CHECK-NEXT: call void @gc.safepoint_poll()
; CHECK-NEXT: br label %head
; CHECK-LABEL: @calls_out(
; CHECK-NEXT: call void @gc.safepoint_poll()
; CHECK-LABEL: @inner(
; CHECK-NOT: @gc.safepoint_poll
; CHECK-LABEL: @recurs(
; CHECK-NEXT: call void @gc.safepoint_poll()
; CHECK-LABEL: @leaf(
; CHECK-NOT: @gc.safepoint_poll
; CHECK: call void @loops.leaf(
; CHECK-LABEL: define internal void @loops.leaf(
; CHECK-NOT: @gc.safepoint_poll
declare void @gc.safepoint_poll()
define void @loops(i1 %again) gc "stackmap" {
  br label %head
head:
  br i1 %again, label %head, label %done
done:
  ret void
}
define void @calls_out() gc "stackmap" {
  call void @inner()
  ret void
}
define internal void @inner() gc "stackmap" {
  call void @gc_collect()
  ret void
}
define internal void @recurs() gc "stackmap" {
  call void @recurs()
  ret void
}
define void @leaf() "gc-leaf-function" gc "stackmap" {
  call void @loops(i1 false)
  ret void
}

;;; a local is promoted with its pointers' type, or else cleared and pinned
; RUN: stackmap-prepare
; CHECK-NOT: alloca {
; CHECK: %passed = alloca ptr addrspace(1)
; CHECK-DAG: store ptr addrspace(1) null, ptr %passed
; CHECK-DAG: call void @stackmap.pin.p0(ptr %passed)
; CHECK: [[COPY:%.*]] = load ptr addrspace(1), ptr addrspace(1)
; CHECK: call void @escape(
; CHECK: store ptr addrspace(1) [[COPY]], ptr addrspace(1)
define void @f(%gc %p) gc "stackmap" {
  %copied = alloca { %gc }
  %passed = alloca %gc
  call void @llvm.memcpy.p0.p1.i64(ptr %copied, %gc %p, i64 8, i1 false)
  call void @escape(ptr %passed)
  call void @llvm.memcpy.p1.p0.i64(%gc %p, ptr %copied, i64 8, i1 false)
  ret void
}
declare void @llvm.memcpy.p0.p1.i64(ptr, %gc, i64, i1)
declare void @llvm.memcpy.p1.p0.i64(%gc, ptr, i64, i1)

;;; a large value is copied as memory
; RUN: stackmap
; CHECK-NOT: load [
; CHECK-NOT: extractvalue
; CHECK: call void @llvm.memmove.p1.p1
; CHECK-NOT: extractvalue
; CHECK: "gc-live"
; CHECK-NOT: extractvalue
%large = type { %gc, [4096 x i8] }
define void @f(%gc %to, %gc %from) gc "stackmap" {
  %now = load %large, %gc %from
  store %large %now, %gc %to
  %later = load %large, %gc %to
  call void @gc_collect()
  store %large %later, %gc %from
  ret void
}

;;; an alwaysinline function is expanded, and may return an interior pointer
; RUN: stackmap-prepare,stackmap-check
; CHECK-NOT: @second
; CHECK: define i64 @f(
; CHECK-NEXT: getelementptr
define internal %gc @second(%gc %p) alwaysinline gc "stackmap" {
  %field = getelementptr i64, %gc %p, i64 1
  ret %gc %field
}
define i64 @f(%gc %p) gc "stackmap" {
  %field = call %gc @second(%gc %p)
  %n = load i64, %gc %field
  ret i64 %n
}

;;; a written statepoint becomes a call, and keeps its ID
; RUN: stackmap-prepare
; CHECK: call void @gc_collect() #[[CALL:[0-9]+]]
; CHECK-NEXT: ret ptr addrspace(1) %p
; CHECK: attributes #[[CALL]] = { noinline "statepoint-id"="7" }
define %gc @f(%gc %p) gc "statepoint-example" {
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 7, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(%gc %p) ]
  %moved = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  ret %gc %moved
}

;;; a guaranteed tail call becomes musttail
; RUN: stackmap-prepare
; CHECK: musttail call tailcc i64 @g(
declare tailcc i64 @g(i64, i64)
define tailcc i64 @f(i64 %n) gc "stackmap" {
  %r = tail call tailcc i64 @g(i64 %n, i64 1)
  ret i64 %r
}

;;; a size that shares a helper with an address is no address, and nor is a fixnum that indexes a table
; RUN: stackmap
; CHECK: define void @f(
@table = external global [64 x i8]
define internal i64 @round_down(i64 %bits) {
  %rounded = and i64 %bits, -8
  ret i64 %rounded
}
define void @f(%gc %p, %gc %fixnum, ptr %buffer, i64 %size) gc "stackmap" {
  %address = ptrtoint %gc %p to i64
  call i64 @round_down(i64 %address)
  %rounded = call i64 @round_down(i64 %size)
  %end = inttoptr i64 %rounded to ptr
  %bits = ptrtoint %gc %fixnum to i64
  %cell = getelementptr i8, ptr @table, i64 %bits
  call void @gc_collect()
  store ptr %end, ptr %cell
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.tagged", i32 1}

;;; each global with GC pointers gets a list, which is tied to it
; RUN: stackmap-prepare
; CHECK: module asm ".pushsection .note.stackmap.globals
; CHECK: @stackmap.globals = {{.*}}{ ptr @one, i64 1, i32 8, i32 0 } }, section "stackmap_globals"{{.*}} !associated
; CHECK-NEXT: @pairs, i64 8), i64 9000, i32 16, i32 0 } }
; CHECK-NEXT: { ptr @unions, i64 3, i32 16, i32 1 } }
; CHECK-NEXT: @llvm.compiler.used = appending global [3 x ptr]
@one = internal global %gc null
@pairs = global [9000 x { i64, %gc }] zeroinitializer
@unions = global [3 x [2 x i64]] zeroinitializer, !stackmap.object !{ i64 16 }
@fixed = constant %gc null
@elsewhere = external global %gc
@plain = global i64 0

;;; a struct or an odd vector stands in a deopt bundle as its members
; RUN: stackmap-prepare
; CHECK: [ "deopt"(i64 1, ptr addrspace(1) null, float 0.0{{[^,]*}}, float 0.0{{[^,]*}}, float 0.0{{[^,]*}}) ]
define void @f() gc "stackmap" {
  call void @gc_collect() [ "deopt"({ i64, %gc } { i64 1, %gc null }, <3 x float> zeroinitializer) ]
  ret void
}

;;; a loop that only fills an array has no poll
; RUN: stackmap-prepare
; CHECK: fill:
; CHECK-NOT: gc.safepoint_poll
; CHECK: ret void
declare void @gc.safepoint_poll()
define void @f(%gc %object) gc "stackmap" {
entry:
  %first = getelementptr %gc, %gc %object, i64 2
  %end = getelementptr %gc, %gc %object, i64 6
  br label %fill
fill:
  %place = phi %gc [ %first, %entry ], [ %next, %fill ]
  store %gc null, %gc %place
  %next = getelementptr %gc, %gc %place, i64 1
  %is_done = icmp eq %gc %next, %end
  br i1 %is_done, label %done, label %fill
done:
  ret void
}

;;; each cycle of calls has an entry poll, and nothing else does
; RUN: stackmap-prepare
; CHECK-LABEL: define void @allocates(
; CHECK-NOT: @gc.safepoint_poll
; CHECK-LABEL: define void @slow_path(
; CHECK-NEXT: call void @gc.safepoint_poll()
; CHECK-LABEL: define void @starts(
; CHECK-NOT: @gc.safepoint_poll
; CHECK-LABEL: define internal void @even(
; CHECK: call void @gc.safepoint_poll()
; CHECK-NOT: call void @gc.safepoint_poll()
declare void @gc.safepoint_poll()
declare void @refill() cold
define void @allocates() gc "stackmap" {
  call void @refill()
  call void @leave_by_longjmp(i64 0)
  unreachable
}
define void @slow_path() cold gc "stackmap" {
  call void @refill()
  ret void
}
define void @starts() gc "stackmap" {
  call void @even()
  ret void
}
define internal void @even() gc "stackmap" {
  call void @odd()
  ret void
}
define internal void @odd() gc "stackmap" {
  call void @even()
  ret void
}

;;; a cycle keeps its poll when a macro or a variadic function is part of it
; RUN: stackmap-prepare
; CHECK-LABEL: define void @step(
; CHECK-NEXT: call void @gc.safepoint_poll()
; CHECK-LABEL: define internal void @calls_back(
; CHECK-NEXT: call void @gc.safepoint_poll()
declare void @gc.safepoint_poll()
define void @step() gc "stackmap" {
  call void @again()
  ret void
}
define internal void @again() alwaysinline gc "stackmap" {
  call void @step()
  ret void
}
define void @variadic(ptr %next, ...) gc "stackmap" {
  call void @calls_back(ptr %next)
  ret void
}
define internal void @calls_back(ptr %next) gc "stackmap" {
  call void (ptr, ...) %next(ptr %next)
  ret void
}

;;; an invoked macro loses its poll, and a cold function that calls only leaves has none
; RUN: stackmap-prepare
; CHECK-LABEL: define void @tries(
; CHECK-NEXT: call void @gc.safepoint_poll()
; CHECK-NOT: void @gc.safepoint_poll()
declare void @gc.safepoint_poll()
define void @macro() alwaysinline gc "stackmap" {
  call void @gc_collect()
  ret void
}
define void @tries() gc "stackmap" personality ptr @__gxx_personality_v0 {
  invoke void @macro() to label %done unwind label %pad
pad:
  landingpad { ptr, i32 } catch ptr null
  br label %done
done:
  ret void
}
define internal void @set(%gc %p) gc "stackmap" {
  store i64 0, %gc %p
  ret void
}
define void @initialise(%gc %p) cold gc "stackmap" {
  call void @set(%gc %p)
  ret void
}

;;; a promised tail call that never returns is a jump, and its cycle polls
; RUN: stackmap-prepare
; CHECK: call void @gc.safepoint_poll()
; CHECK-NEXT: musttail call tailcc void %next(
declare void @gc.safepoint_poll()
define tailcc void @step(ptr %next) noreturn gc "stackmap" {
  tail call tailcc void %next(ptr %next) noreturn
  ret void
}
