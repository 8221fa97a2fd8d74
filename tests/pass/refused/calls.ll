;;; a funclet
; ERROR: an invoke with a catchswitch or cleanuppad
declare i32 @__CxxFrameHandler3(...)
define void @run() gc "stackmap" personality ptr @__CxxFrameHandler3 {
  invoke void @gc_collect() to label %done unwind label %pad ; blamed
pad:
  %funclet = cleanuppad within none []
  cleanupret from %funclet unwind to caller
done:
  ret void
}

;;; a variadic call to patch
; ERROR: cannot leave room to patch
declare void @any(...)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  call void (...) @any(i64 1) "statepoint-num-patch-bytes"="16" ; blamed
  ret void
}

;;; a plain pointer in gc-live
; ERROR: neither a GC pointer nor an alloca
define void @run(%gc %p, i64 %n) gc "stackmap" {
  call void @gc_collect() [ "gc-live"(ptr @run) ] ; blamed
  ret void
}

;;; a scalable vector across a call
; ERROR: a scalable vector of GC pointers is passed to this call, or is live
; ONLY: aarch64
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %many = load volatile <vscale x 2 x %gc>, %gc %p
  call void @gc_collect() ; blamed
  store volatile <vscale x 2 x %gc> %many, %gc %p
  ret void
}

;;; a leaf calls a function that has polls and cannot be copied
; ERROR: must not collect, but loops has polls
declare void @gc.safepoint_poll()
define void @run(%gc %p, i64 %n) gc "stackmap" {
  call void @loops() "gc-leaf-function" ; blamed
  ret void
}
define weak void @loops() gc "stackmap" {
  br label %head
head:
  br label %head
}

;;; a poll with a parameter
; ERROR: gc.safepoint_poll has parameters
declare void @gc.safepoint_poll(i64)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  call void @gc_collect()
  ret void
}

;;; a coroutine whose callee fills its slot
; ERROR: LLVM coroutine
define void @run() presplitcoroutine gc "stackmap" {
  %local = alloca %gc
  call void @escape(ptr %local)
  ret void
}

;;; a section of its own
; ERROR: section of its own
define void @run(%gc %p, i64 %n) section "hot" gc "stackmap" {
  call void @gc_collect()
  ret void
}

;;; a misspelt strategy
; ERROR: no collector named "stack-map"
define void @run() gc "stack-map" {
  ret void
}

;;; a helper reads a variadic argument after a safepoint
; ERROR: a variadic argument is no root
declare void @llvm.va_start(ptr)
define i64 @read_first(ptr %list) gc "stackmap" {
  %box = va_arg ptr %list, %gc
  %number = load i64, %gc %box
  ret i64 %number
}
define void @run(i64 %count, ...) gc "stackmap" {
  %list = alloca [4 x i64]
  call void @llvm.va_start(ptr %list)
  call void @gc_collect()
  call i64 @read_first(ptr %list) ; blamed
  ret void
}

;;; an error of no known type is kept across a call
; ERROR: whether it is a GC pointer
declare swiftcc void @may_fail(ptr swifterror)
define swiftcc void @run(ptr swifterror %error) gc "stackmap" {
  call swiftcc void @may_fail(ptr swifterror %error)
  call void @gc_collect() ; blamed
  ret void
}

;;; a GC pointer comes out of asm goto
; ERROR: an output of `asm goto` is a GC pointer
define i64 @run(%gc %p) gc "stackmap" {
  %both = callbr { %gc, i64 } asm "", "=r,=r,0,!i"(%gc %p) to label %on [label %off] ; blamed
off:
  ret i64 0
on:
  %same = extractvalue { %gc, i64 } %both, 0
  call void @gc_collect()
  %n = load i64, %gc %same
  ret i64 %n
}
