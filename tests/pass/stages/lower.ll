;;; a pointer is relocated, and a field's address is made again from it
; RUN: stackmap
; CHECK: define i64 @f({{.*}} section "stackmap_text" {{.*}}gc "statepoint-example"
; CHECK: [[T:%.*]] = call token {{.*}}@gc_collect{{.*}} [ "gc-live"(ptr addrspace(1) %p) ]
; CHECK-NEXT: [[MOVED:%.*]] = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token [[T]], i32 0, i32 0)
; CHECK-NEXT: getelementptr i64, ptr addrspace(1) [[MOVED]], i64 1
define i64 @f(%gc %p) gc "stackmap" {
  %field = getelementptr i64, %gc %p, i64 1
  call void @gc_collect()
  %n = load i64, %gc %field
  ret i64 %n
}

;;; derived pointers that merge get a merge of their bases, and a cursor needs none
; RUN: stackmap
; CHECK: %either.base = select i1 %c, ptr addrspace(1) %a, ptr addrspace(1) %b
; CHECK-NOT: %cursor.base
; CHECK: "gc-live"(ptr addrspace(1) %{{[^,]*}}, ptr addrspace(1) %cursor)
define void @f(%gc %a, %gc %b, i1 %c) gc "stackmap" {
entry:
  %field = getelementptr i64, %gc %b, i64 1
  %either = select i1 %c, %gc %a, %gc %field
  br label %head
head:
  %cursor = phi %gc [ %either, %entry ], [ %next, %head ]
  call void @gc_collect()
  %next = getelementptr i64, %gc %cursor, i64 1
  %again = load i1, %gc %next
  br i1 %again, label %head, label %done
done:
  ret void
}

;;; an argument stays a root unless the callee is known to be managed
; RUN: stackmap
; CHECK: @in_c, {{.*}} [ "gc-live"(ptr addrspace(1) %a) ]
; CHECK: @llvm.sideeffect() [ "stackmap.anchor"
; CHECK-NOT: "gc-live"
; CHECK: ret i64
declare void @in_c(%gc)
declare void @in_ir(%gc) gc "stackmap"
define i64 @f(%gc %a, ptr %code) gc "stackmap" {
  call void @in_c(%gc %a)
  %b = call %gc @box(i64 1)
  call void @in_ir(%gc %b)
  %c = call %gc @box(i64 1)
  call void %code(%gc %c) "stackmap-managed"
  ret i64 0
}

;;; a call that can reach no safepoint gets no record, and the module still has a map
; RUN: stackmap
; CHECK: module asm ".long 3, 0, 0, 0"
; CHECK-NOT: call token
declare i64 @strlen(ptr)
define i64 @measure(%gc %p, ptr %text) gc "stackmap" {
  %n = call i64 @strlen(ptr %text)
  ret i64 %n
}
define i64 @f(%gc %p, ptr %text) gc "stackmap" {
  call i64 @measure(%gc %p, ptr %text)
  %n = load i64, %gc %p
  ret i64 %n
}

;;; a landing pad reads its pointers from the carrier, and invokes share it
; RUN: stackmap
; CHECK-COUNT-2: invoke token {{.*}} [ "deopt"(ptr %carrier, i64 0, i64 1, i64 8, i64 1, i64 0,
; CHECK: landingpad
; CHECK-NOT: landingpad
; CHECK: load ptr addrspace(1), ptr
; CHECK-NOT: landingpad
define %gc @f(%gc %p) gc "stackmap" personality ptr @__gxx_personality_v0 {
  invoke void @gc_collect() to label %next unwind label %pad
next:
  invoke void @gc_collect() to label %done unwind label %pad
done:
  ret %gc null
pad:
  landingpad { ptr, i32 } cleanup
  ret %gc %p
}

;;; an alloca is listed only while it lives
; RUN: stackmap
; CHECK: @escape, {{.*}} [ "deopt"(ptr %pair, i64 8, i64 2, i64 16, i64 1, i64 1,
; CHECK: @gc_collect, i32 0, i32 0, i32 0, i32 0){{$}}
define void @f() gc "stackmap" {
  %pair = alloca [2 x { i64, %gc }]
  call void @llvm.lifetime.start.p0(i64 32, ptr %pair)
  call void @escape(ptr %pair)
  call void @llvm.lifetime.end.p0(i64 32, ptr %pair)
  call void @gc_collect()
  ret void
}
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)

;;; a tail call becomes a jump, unless its callee may need the argument kept
; RUN: stackmap
; CHECK: define i64 @jumps(i64 %{{.*}}, i64 %{{.*}}, double %{{.*}})
; CHECK: musttail call i64 @in_ir(i64 %{{.*}}, i64 7, double 1.0
; CHECK-LABEL: @keeps(
; CHECK-NEXT: call token {{.*}}@in_c
declare i64 @in_ir(double, %gc, i32) gc "stackmap"
declare i64 @in_c(%gc)
define i64 @jumps(%gc %p) gc "stackmap" {
  %r = tail call i64 @in_ir(double 1.0, %gc %p, i32 7)
  ret i64 %r
}
define i64 @keeps(%gc %p) gc "stackmap" {
  %r = tail call i64 @in_c(%gc %p)
  ret i64 %r
}

;;; a variadic call goes through a thunk
; RUN: stackmap
; CHECK: call token {{.*}}@stackmap.thunk, i32 1, i32 0, double %x,
; CHECK: define internal i64 @stackmap.thunk(double
; CHECK-NEXT: call i64 (i64, ...) @any(i64 1, double
declare i64 @any(i64, ...)
define i64 @f(double %x) gc "stackmap" {
  %r = call i64 (i64, ...) @any(i64 1, double %x)
  ret i64 %r
}

;;; an undefined pointer or lane is null
; RUN: stackmap
; CHECK: shufflevector <2 x ptr addrspace(1)> %v, <2 x ptr addrspace(1)> zeroinitializer, <2 x i32> <i32 1, i32 0>
; CHECK: ret ptr addrspace(1) null
define %gc @f(<2 x %gc> %v, %gc %p) gc "stackmap" {
  %half = shufflevector <2 x %gc> %v, <2 x %gc> poison, <2 x i32> <i32 1, i32 undef>
  store <2 x %gc> %half, %gc %p
  ret %gc undef
}

;;; a guard and a deoptimisation call the runtime
; RUN: stackmap
; CHECK: call token {{.*}}@__llvm_deoptimize, i32 1, i32 0, i32 5, {{.*}} [ "deopt"(ptr addrspace(1) %p) ]
; CHECK-NEXT: unreachable
declare void @llvm.experimental.guard(i1, ...)
define %gc @f(%gc %p, i1 %holds) gc "stackmap" {
  call void (i1, ...) @llvm.experimental.guard(i1 %holds, i32 5) [ "deopt"(%gc %p) ]
  ret %gc %p
}

;;; a copy of an inline function keeps its own records
; RUN: stackmap
; CHECK: @inline = weak_odr alias void (), ptr @inline.copy
; CHECK: define internal void @inline.copy()
$inline = comdat any
define weak_odr void @inline() comdat gc "stackmap" {
  call void @gc_collect()
  ret void
}

;;; a pipeline that a link follows leaves the statepoints to the link
; RUN: thinlto-pre-link<O2>
; CHECK-NOT: ni:1
; CHECK: gc "stackmap"
; CHECK: @stackmap.convert.p1.i64
define i64 @f(%gc %p) gc "statepoint-example" {
  call void @gc_collect()
  %bits = ptrtoint %gc %p to i64
  ret i64 %bits
}

;;; no optimiser comes before the first stage, wherever the pass is named
; RUN: function(early-cse),stackmap
; CHECK-COUNT-2: ptrtoint
define i64 @f(%gc %p) gc "stackmap" {
  %before = ptrtoint %gc %p to i64
  call void @gc_collect()
  %after = ptrtoint %gc %p to i64
  %moved_by = sub i64 %after, %before
  ret i64 %moved_by
}

;;; an object at a constant address in a static heap is still a root
; RUN: default<O2>
; CHECK: asm "", "=r,0"(ptr {{.*}}@heap)
; CHECK: @gc_collect{{.*}} [ "gc-live"(ptr addrspace(1) %
@heap = external global [4096 x i8]
@top = external global ptr
define i64 @f() gc "stackmap" {
  store ptr @heap, ptr @top
  %start = load ptr, ptr @top
  %box = addrspacecast ptr %start to %gc
  call void @gc_collect()
  %n = load i64, %gc %box
  ret i64 %n
}

;;; lanes that are loaded and never used are no roots
; RUN: stackmap-lower
; CHECK: shufflevector <4 x ptr addrspace(1)> %wide, <4 x ptr addrspace(1)> zeroinitializer, <4 x i32> <i32 0, i32 4, i32 2, i32 4>
; CHECK: @gc_collect
define void @f(ptr %from, ptr %to) "stackmap-progress"="protected" gc "stackmap" {
  %wide = load <4 x %gc>, ptr %from
  call void @gc_collect()
  %picked = shufflevector <4 x %gc> %wide, <4 x %gc> poison, <2 x i32> <i32 0, i32 2>
  store <2 x %gc> %picked, ptr %to
  ret void
}

;;; a struct that goes straight from one call to C keeps its object alive
; RUN: stackmap
; CHECK: @print{{.*}} [ "gc-live"(ptr addrspace(1) %
declare { %gc, i64 } @make()
declare void @print({ %gc, i64 })
define void @f() gc "stackmap" {
  %string = call { %gc, i64 } @make()
  call void @print({ %gc, i64 } %string)
  ret void
}

;;; an inline function's private table leaves the group with it
; RUN: stackmap
; CHECK: @table = private constant i64 21{{$}}
$f = comdat any
@table = private constant i64 21, comdat($f)
define linkonce_odr ptr @f() comdat gc "stackmap" {
  call void @gc_collect()
  ret ptr @table
}

;;; equal functions are not merged
; RUN: stackmap,mergefunc
; CHECK-COUNT-2: call token {{.*}}@gc_collect
define i64 @f(i64 %n) unnamed_addr gc "stackmap" {
  call void @gc_collect()
  ret i64 %n
}
define i64 @g(i64 %n) unnamed_addr gc "stackmap" {
  call void @gc_collect()
  ret i64 %n
}

;;; a loop that compares bytes compiles with SVE
; RUN: default<O2>
; ONLY: aarch64
; CHECK: define {{.*}}@f(
define i32 @f(%gc %a, %gc %b, i32 %start, i32 %end) "target-features"="+sve" gc "stackmap" {
entry:
  br label %head
head:
  %last = phi i32 [ %start, %entry ], [ %next, %body ]
  %next = add i32 %last, 1
  %is_end = icmp eq i32 %next, %end
  br i1 %is_end, label %done, label %body
body:
  %i = zext i32 %next to i64
  %in_a = getelementptr inbounds i8, %gc %a, i64 %i
  %x = load i8, %gc %in_a
  %in_b = getelementptr inbounds i8, %gc %b, i64 %i
  %y = load i8, %gc %in_b
  %is_same = icmp eq i8 %x, %y
  br i1 %is_same, label %head, label %done
done:
  ret i32 %next
}

;;; a loop needs no poll if each round calls a function that polls
; RUN: stackmap
; CHECK-LABEL: @always(
; CHECK-NOT: @gc.safepoint_poll
; CHECK-LABEL: @sometimes(
; CHECK: @gc.safepoint_poll
; CHECK-LABEL: @polls(
declare void @gc.safepoint_poll()
define void @always() gc "stackmap" {
  br label %head
head:
  call void @polls()
  br label %head
}
define void @sometimes(i1 %calls) gc "stackmap" {
  br label %head
head:
  br i1 %calls, label %call, label %end
call:
  call void @polls()
  br label %end
end:
  br label %head
}
define void @polls() gc "stackmap" {
  call void @gc_collect()
  ret void
}

;;; a phi shares the home of its input, and a dead home is made null before the next call
; RUN: stackmap
; CHECK: %homes = alloca [2 x ptr addrspace(1)]
; CHECK-NOT: phi ptr addrspace(1)
; CHECK: {{^}}done:
; CHECK: store ptr addrspace(1) null
; CHECK-NEXT: @gc_collect{{.*}}"deopt"(ptr %homes, i64 0, i64 2, i64 8, i64 1, i64 0,
define %gc @f(%gc %kept, %gc %first, i1 %again) gc "stackmap" {
entry:
  br label %head
head:
  %cell = phi %gc [ %first, %entry ], [ %next, %head ]
  call void @gc_collect()
  %next = load %gc, %gc %cell
  br i1 %again, label %head, label %done
done:
  call void @gc_collect()
  store %gc %next, %gc %kept
  call void @gc_collect()
  ret %gc %kept
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.homes", i32 1}

;;; a loop reaches a listed alloca by another name, and other code by its own
; RUN: stackmap
; CHECK: [[NAME:%.*]] = call ptr @llvm.strip.invariant.group.p0(ptr %array)
; CHECK: getelementptr ptr addrspace(1), ptr [[NAME]], i64 %i
; CHECK: @escape, i32 1, i32 0, ptr %array, {{.*}} "deopt"(ptr %array,
define void @f(%gc %p) gc "stackmap" {
entry:
  %array = alloca [6 x %gc]
  br label %fill
fill:
  %i = phi i64 [ 0, %entry ], [ %next, %fill ]
  %slot = getelementptr %gc, ptr %array, i64 %i
  store %gc %p, ptr %slot
  %next = add i64 %i, 1
  %is_full = icmp eq i64 %next, 6
  br i1 %is_full, label %done, label %fill
done:
  call void @escape(ptr %array)
  ret void
}

;;; a loop keeps a steady value's tag, an element's index, and an immediate without a base
; RUN: stackmap
; CHECK-NOT: .base
; CHECK: and i64 %{{.*}}, 1
; CHECK: loop:
; CHECK-NOT: .base
; CHECK: @gc_collect{{.*}} [ "gc-live"(ptr addrspace(1) %{{[^,]*}}, ptr addrspace(1) %{{[^,]*}}, ptr addrspace(1) %{{[^,]*}}) ]
; CHECK: and i64 %{{.*}}, 1
; CHECK: getelementptr
define void @f(%gc %array, %gc %step) gc "stackmap" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %again ]
  %last = phi %gc [ inttoptr (i64 1 to %gc), %entry ], [ %old, %again ]
  %place = getelementptr %gc, %gc %array, i64 %i
  %x = ptrtoint %gc %last to i64
  %y = ptrtoint %gc %step to i64
  %both = and i64 %x, %y
  %are_small = trunc i64 %both to i1
  br i1 %are_small, label %again, label %slow
slow:
  call void @gc_collect()
  br label %again
again:
  %old = atomicrmw xchg %gc %place, %gc %last monotonic
  %next = add i64 %i, 1
  br label %loop
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.tagged", i32 1}

;;; a tag test stays whole if both values change, or a collection can come unseen
; RUN: stackmap
; CHECK-LABEL: @both_change(
; CHECK: %both = and i64 %x,
; CHECK-NEXT: %tag = and i64 %both, 1
; CHECK-LABEL: @catches(
; CHECK: %both = and i64 %x,
; CHECK-NEXT: %tag = and i64 %both, 1
; CHECK-LABEL: @returns_twice(
; CHECK: %both = and i64 %x,
; CHECK-NEXT: %tag = and i64 %both, 1
declare i32 @setjmp(i64) returns_twice
define void @both_change(%gc %steady) gc "stackmap" {
entry:
  br label %loop
loop:
  %x = call i64 @opaque(i64 1) "gc-leaf-function"
  %y = call i64 @opaque(i64 2) "gc-leaf-function"
  %both = and i64 %x, %y
  %tag = and i64 %both, 1
  call i64 @opaque(i64 %tag)
  br label %loop
}
define void @catches(%gc %steady) gc "stackmap" personality ptr @__gxx_personality_v0 {
entry:
  br label %loop
loop:
  %x = call i64 @opaque(i64 1) "gc-leaf-function"
  %y = ptrtoint %gc %steady to i64
  %both = and i64 %x, %y
  %tag = and i64 %both, 1
  invoke i64 @opaque(i64 %tag) to label %loop unwind label %caught
caught:
  landingpad { ptr, i32 } catch ptr null
  br label %loop
}
define void @returns_twice(%gc %steady) gc "stackmap" {
entry:
  br label %loop
loop:
  %x = call i64 @opaque(i64 1) "gc-leaf-function"
  %y = ptrtoint %gc %steady to i64
  %both = and i64 %x, %y
  %tag = and i64 %both, 1
  call i32 @setjmp(i64 %tag)
  br label %loop
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.tagged", i32 1}

;;; a call keeps its record if it has a bundle, or its callee may call back or raise a signal
; RUN: stackmap
; CHECK-LABEL: @caller(
; CHECK: call token {{.*}}@does_nothing
; CHECK: call token {{.*}}@touches
; CHECK: call token {{.*}}@_Znwm
declare ptr @_Znwm(i64)
define void @does_nothing() {
  ret void
}
define void @touches(ptr %page) {
  store volatile i8 0, ptr %page
  ret void
}
define void @caller(ptr %page) gc "stackmap" {
  call void @does_nothing() [ "gc-transition"() ]
  call void @touches(ptr %page)
  call ptr @_Znwm(i64 8)
  ret void
}

;;; a tail call is no jump if it copies an argument, returns twice, or leaves its result to widen
; RUN: stackmap
; CHECK-NOT: musttail
; CHECK: define {{.*}}@copies(
; CHECK-NOT: musttail
declare tailcc void @takes_copy(ptr byval(i64)) gc "stackmap"
declare tailcc i32 @save(ptr) returns_twice
declare tailcc i8 @narrow() gc "stackmap"
define tailcc void @copies(ptr %number) gc "stackmap" {
  tail call tailcc void @takes_copy(ptr byval(i64) %number)
  ret void
}
define tailcc i32 @saves(ptr %buffer) gc "stackmap" {
  %result = tail call tailcc i32 @save(ptr %buffer)
  ret i32 %result
}
define tailcc zeroext i8 @widens() gc "stackmap" {
  %result = tail call tailcc i8 @narrow()
  ret i8 %result
}

;;; a root that the code generator would find to be a number
; RUN: stackmap
; CHECK: [[ROOT:%.*]] = call ptr addrspace(1) asm "", "=r,0"(ptr addrspace(1) %box)
; CHECK: @gc_collect{{.*}} [ "gc-live"(ptr addrspace(1) [[ROOT]])
@top = external global i64
define i64 @f() gc "stackmap" {
  store i64 268435456, ptr @top
  %box = load %gc, ptr @top
  call void @gc_collect()
  %n = load i64, %gc %box
  ret i64 %n
}

;;; the copy of a byval parameter is no object, though its address has a GC type
; RUN: stackmap
; CHECK: @gc_collect
; CHECK-NOT: "gc-live"
define %gc @f(%gc byval({ %gc, i64 }) %pair) gc "stackmap" {
  call void @gc_collect()
  %first = load %gc, %gc %pair
  ret %gc %first
}
