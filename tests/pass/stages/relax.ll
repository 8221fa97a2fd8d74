;;; a local is promoted once its callee is inlined
; RUN: default<O2>
; CHECK-NOT: alloca
; CHECK: "gc-live"
define internal void @fill(ptr %to, %gc %from) gc "stackmap" {
  call void @llvm.memcpy.p0.p1.i64(ptr align 8 %to, %gc align 8 %from, i64 8, i1 false)
  ret void
}
define %gc @f(%gc %p) gc "stackmap" {
  %local = alloca { %gc }
  call void @fill(ptr %local, %gc %p)
  call void @gc_collect()
  %kept = load %gc, ptr %local
  ret %gc %kept
}
declare void @llvm.memcpy.p0.p1.i64(ptr, %gc, i64, i1)

;;; bits that become a pointer and bits again are the same, but only between two safepoints
; RUN: stackmap-prepare,stackmap-protect,function(stackmap-relax-conversions)
; CHECK: %second = call i64 @stackmap.convert.p1.i64
; CHECK: sub i64 %bits, %second
define i64 @f(i64 %bits) gc "stackmap" {
  %p = inttoptr i64 %bits to %gc
  %first = ptrtoint %gc %p to i64
  call void @gc_collect()
  %second = ptrtoint %gc %p to i64
  %moved_by = sub i64 %first, %second
  ret i64 %moved_by
}

;;; a counted loop polls every 4,096 rounds, and is vectorised
; RUN: default<O2>
; CHECK-DAG: @gc.safepoint_poll
; CHECK-DAG: load <{{[0-9]+}} x i32>, ptr addrspace(1)
declare void @gc.safepoint_poll()
define i32 @sum(%gc %p, i64 %n) gc "stackmap" {
entry:
  br label %head
head:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %sum = phi i32 [ 0, %entry ], [ %more, %body ]
  %goes_on = icmp ult i64 %i, %n
  br i1 %goes_on, label %body, label %done
body:
  %at = getelementptr inbounds i32, %gc %p, i64 %i
  %one = load i32, %gc %at
  %more = add i32 %sum, %one
  %next = add i64 %i, 1
  br label %head
done:
  ret i32 %sum
}

;;; a loop that waits for another thread polls in every round
; RUN: stackmap-prepare,stackmap-protect,function(stackmap-relax-polls)
; CHECK-NOT: poll.round
; CHECK: call void @gc.safepoint_poll()
; CHECK-NEXT: br label %head
declare void @gc.safepoint_poll()
define i64 @wait(ptr %flag) gc "stackmap" {
entry:
  br label %head
head:
  %i = phi i64 [ 0, %entry ], [ %next, %head ]
  %next = add i64 %i, 1
  %waits = load volatile i1, ptr %flag
  br i1 %waits, label %head, label %done
done:
  ret i64 %i
}

;;; an inlined function's entry poll goes
; RUN: default<O2>
; CHECK-LABEL: @outer(
; CHECK: @gc.safepoint_poll
; CHECK-NOT: @gc.safepoint_poll
; CHECK: {{^}}}
declare void @gc.safepoint_poll()
define void @inner() gc "stackmap" {
  call void @gc_collect()
  ret void
}
define void @outer() gc "stackmap" {
  call void @inner()
  call void @inner()
  ret void
}

;;; a loop over tagged integers is vectorised
; RUN: default<O2>
; CHECK: load <{{[0-9]+}} x i64>, ptr addrspace(1)
; CHECK: store <{{[0-9]+}} x i64>
define %gc @f(%gc %p, i64 %n) gc "stackmap" {
entry:
  br label %head
head:
  %i = phi i64 [ 0, %entry ], [ %next, %head ]
  %sum = phi %gc [ inttoptr (i64 1 to %gc), %entry ], [ %more, %head ]
  %at = getelementptr inbounds %gc, %gc %p, i64 %i
  %one = load %gc, %gc %at
  %a = ptrtoint %gc %one to i64
  %b = ptrtoint %gc %sum to i64
  %even = sub i64 %a, 1
  %both = add i64 %even, %b
  %more = inttoptr i64 %both to %gc
  %doubled = add i64 %even, %a
  %twice = inttoptr i64 %doubled to %gc
  store %gc %twice, %gc %at
  %next = add i64 %i, 1
  %goes_on = icmp ult i64 %next, %n
  br i1 %goes_on, label %head, label %done
done:
  ret %gc %more
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.tagged", i32 1}

;;; a loop around a counted one keeps a poll of its own, though they share their head
; RUN: stackmap-prepare,stackmap-protect,function(stackmap-relax-polls)
; CHECK: poll.outer:
; CHECK-NEXT: phi
; CHECK-NEXT: call void @gc.safepoint_poll()
declare void @gc.safepoint_poll()
define void @for_ever() gc "stackmap" {
entry:
  br label %head
head:
  %row = phi i64 [ 0, %entry ], [ %row, %head ], [ %next_row, %restart ]
  %i = phi i64 [ 0, %entry ], [ %next, %head ], [ 0, %restart ]
  %next = add i64 %i, 1
  %goes_on = icmp ult i64 %next, 10
  br i1 %goes_on, label %head, label %restart
restart:
  %next_row = add i64 %row, 1
  br label %head
}

;;; a loop that waits on an atomic polls in every round too
; RUN: stackmap-prepare,stackmap-protect,function(stackmap-relax-polls)
; CHECK-NOT: poll.round
; CHECK: call void @gc.safepoint_poll()
; CHECK-NEXT: br label %head
declare void @gc.safepoint_poll()
define i64 @wait(ptr %flag) gc "stackmap" {
entry:
  br label %head
head:
  %i = phi i64 [ 0, %entry ], [ %next, %head ]
  %next = add i64 %i, 1
  %state = load atomic i8, ptr %flag acquire, align 1
  %waits = icmp eq i8 %state, 0
  br i1 %waits, label %head, label %done
done:
  ret i64 %i
}

;;; a cycle with two entries, which LLVM does not take for a loop, keeps its poll
; RUN: stackmap-prepare,stackmap-protect,function(stackmap-relax-polls)
; CHECK: left:
; CHECK: call void @gc.safepoint_poll()
declare void @gc.safepoint_poll()
define void @for_ever(i1 %starts_left) gc "stackmap" {
entry:
  br i1 %starts_left, label %left, label %right
left:
  br label %right
right:
  br label %left
}
