;;; an integer becomes a pointer again
; ERROR: used as a pointer after the call of gc_collect
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %address = ptrtoint %gc %p to i64 ; blamed
  %changed = xor i64 %address, %n
  call void @gc_collect()
  %back = inttoptr i64 %changed to %gc
  load volatile i64, %gc %back
  ret void
}

;;; a plain pointer is kept
; ERROR: used as a pointer after the call of gc_collect
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %plain = addrspacecast %gc %p to ptr ; blamed
  call void @gc_collect()
  load volatile i64, ptr %plain
  ret void
}

;;; a plain pointer is kept in a local
; ERROR: used as a pointer after the call of gc_collect
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %local = alloca ptr
  %plain = addrspacecast %gc %p to ptr ; blamed
  store ptr %plain, ptr %local
  call void @gc_collect()
  %again = load ptr, ptr %local
  load volatile i64, ptr %again
  ret void
}

;;; a plain pointer is kept across a poll
; ERROR: used as a pointer after the poll
declare void @gc.safepoint_poll()
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %plain = addrspacecast %gc %p to ptr ; blamed
  br label %head
head:
  %again = load volatile i1, ptr %plain
  br i1 %again, label %head, label %done
done:
  ret void
}

;;; a plain pointer is kept where values are tagged
; ERROR: used as a pointer after the call of gc_collect
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.tagged", i32 1}
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %bits = ptrtoint %gc %p to i64 ; blamed
  %plain = inttoptr i64 %bits to ptr
  call void @gc_collect()
  load volatile i64, ptr %plain
  ret void
}

;;; a plain pointer is passed to what may collect
; ERROR: is passed to escape, which may move its object
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %plain = addrspacecast %gc %p to ptr ; blamed
  call void @escape(ptr %plain)
  ret void
}

;;; a callee keeps an address
; ERROR: used as a pointer after the call of gc_collect
define void @read(i64 %n) gc "stackmap" {
  call void @gc_collect()
  %plain = inttoptr i64 %n to ptr
  load volatile i64, ptr %plain
  ret void
}
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %address = ptrtoint %gc %p to i64 ; blamed
  call void @read(i64 %address)
  ret void
}

;;; a callee hands an address back
; ERROR: used as a pointer after the call of gc_collect
define ptr @identity(ptr %p) {
  ret ptr %p
}
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %plain = addrspacecast %gc %p to ptr ; blamed
  %same = call ptr @identity(ptr %plain)
  call void @gc_collect()
  load volatile i64, ptr %same
  ret void
}

;;; an allocator's result is cast late
; ERROR: a word becomes a GC pointer only after the call of gc_collect
declare ptr @allocate()
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %raw = call ptr @allocate()
  call void @gc_collect()
  %object = addrspacecast ptr %raw to %gc ; blamed
  load volatile i64, %gc %object
  ret void
}

;;; a variadic argument is read late
; ERROR: a variadic argument is no root
declare void @llvm.va_start(ptr)
define void @run(i64 %n, ...) gc "stackmap" {
  %list = alloca [32 x i8], align 16
  call void @llvm.va_start(ptr %list)
  call void @gc_collect()
  %late = va_arg ptr %list, %gc ; blamed
  ret void
}

;;; a variadic argument is read late, as clang does it
; ERROR: a variadic argument is no root
declare void @llvm.va_start(ptr)
define void @run(i64 %n, ...) gc "stackmap" {
  %list = alloca [4 x ptr], align 16
  call void @llvm.va_start(ptr %list)
  call void @gc_collect()
  %area = load ptr, ptr %list
  %late = load %gc, ptr %area ; blamed
  ret void
}

;;; the second of two addresses that go through one helper
; ERROR: is used as a pointer after
define internal i64 @round_down(i64 %bits) {
  %rounded = and i64 %bits, -8
  ret i64 %rounded
}
define void @run(%gc %p, %gc %q) gc "stackmap" {
  %first = ptrtoint %gc %p to i64
  call i64 @round_down(i64 %first)
  %second = ptrtoint %gc %q to i64 ; blamed
  %rounded = call i64 @round_down(i64 %second)
  call void @gc_collect()
  %plain = inttoptr i64 %rounded to ptr
  store i64 0, ptr %plain
  ret void
}
