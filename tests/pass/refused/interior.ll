;;; stored in an object
; ERROR: an interior pointer is stored(?=.*stackmap.interior)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %field = getelementptr i64, %gc %p, i64 1
  store %gc %field, %gc %p ; blamed
  ret void
}

;;; stored in an alloca that stays in memory
; ERROR: an interior pointer is stored
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca %gc
  %inside = getelementptr i64, %gc %p, i64 %n
  store %gc %inside, ptr %memory ; blamed
  call void @escape(ptr %memory)
  ret void
}

;;; a small offset of a field is no tag
; ERROR: an interior pointer is stored
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %field = getelementptr i32, %gc %p, i64 1
  store %gc %field, %gc %p ; blamed
  ret void
}

;;; a cursor that goes a byte at a time
; ERROR: an interior pointer is stored
define void @run(%gc %p, i64 %n) gc "stackmap" {
  br label %head
head:
  %cursor = phi %gc [ %p, %0 ], [ %next, %head ]
  %next = getelementptr i8, %gc %cursor, i64 1
  %again = load i1, %gc %next
  br i1 %again, label %head, label %done
done:
  store %gc %next, %gc %p ; blamed
  ret void
}

;;; returned in a struct
; ERROR: an interior pointer is returned
define { %gc, i64 } @run(%gc %p) gc "stackmap" {
  %field = getelementptr i64, %gc %p, i64 1
  %slice = insertvalue { %gc, i64 } zeroinitializer, %gc %field, 0
  ret { %gc, i64 } %slice ; blamed
}

;;; made from bits, so that it has no base, and in a deopt bundle
; ERROR: an interior pointer is in a deopt bundle
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %start = ptrtoint %gc %p to i64
  %bits = add i64 %start, %n
  %inside = inttoptr i64 %bits to %gc
  call void @gc_collect() [ "deopt"(%gc %inside) ] ; blamed
  ret void
}

;;; passed to another module
; ERROR: an interior pointer is passed to elsewhere
declare void @elsewhere(%gc)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %field = getelementptr i64, %gc %p, i64 1
  call void @elsewhere(%gc %field) ; blamed
  ret void
}

;;; passed on to a function that holds it across a call
; ERROR: an interior pointer is passed to relay
define void @hold(%gc %p) gc "stackmap" {
  call void @gc_collect()
  store i64 0, %gc %p
  ret void
}
define void @relay(%gc %p) gc "stackmap" {
  call void @hold(%gc %p)
  ret void
}
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %field = getelementptr i64, %gc %p, i64 1
  call void @relay(%gc %field) ; blamed
  ret void
}

;;; passed to a leaf that stores it
; ERROR: an interior pointer is passed to keep
define void @keep(%gc %p) gc "stackmap" {
  store %gc %p, %gc %p
  ret void
}
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %field = getelementptr i64, %gc %p, i64 1
  call void @keep(%gc %field) ; blamed
  ret void
}

;;; made by inttoptr
; ERROR: made by inttoptr or llvm.ptrmask is live across the call of gc_collect
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %address = ptrtoint %gc %p to i64
  %further = add i64 %address, 32
  %inside = inttoptr i64 %further to %gc ; blamed
  call void @gc_collect()
  load volatile i64, %gc %inside
  ret void
}

;;; made by way of a plain pointer
; ERROR: made by inttoptr or llvm.ptrmask is live across
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %plain = addrspacecast %gc %p to ptr
  %further = getelementptr i64, ptr %plain, i64 %n
  %inside = addrspacecast ptr %further to %gc ; blamed
  call void @gc_collect()
  load volatile i64, %gc %inside
  ret void
}

;;; masked
; ERROR: made by inttoptr or llvm.ptrmask is live across
declare %gc @llvm.ptrmask.p1.i64(%gc, i64)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %inside = getelementptr i8, %gc %p, i64 %n
  %aligned = call %gc @llvm.ptrmask.p1.i64(%gc %inside, i64 -8) ; blamed
  call void @gc_collect()
  load volatile i64, %gc %aligned
  ret void
}

;;; in a struct that the callee takes apart after a safepoint
; ERROR: an interior pointer is passed to first
define i64 @first({ %gc, i64 } %slice) gc "stackmap" {
  call void @gc_collect()
  %start = extractvalue { %gc, i64 } %slice, 0
  %number = load i64, %gc %start
  ret i64 %number
}
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %third = getelementptr i64, %gc %p, i64 3
  %slice = insertvalue { %gc, i64 } { %gc null, i64 5 }, %gc %third, 0
  call i64 @first({ %gc, i64 } %slice) ; blamed
  ret void
}

;;; found by libc
; ERROR: an interior pointer made by libc
declare %gc @memchr(%gc, i32, i64)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %found = call %gc @memchr(%gc %p, i32 42, i64 %n) ; blamed
  call void @gc_collect()
  store i8 0, %gc %found
  ret void
}
