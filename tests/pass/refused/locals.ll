;;; a pointer is stored in words
; ERROR: whose type does not show it there
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca [2 x i64]
  store %gc %p, ptr %memory ; blamed
  call void @escape(ptr %memory)
  ret void
}

;;; a pointer is loaded from bytes
; ERROR: whose type does not show it there
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca [16 x i8]
  call void @escape(ptr %memory)
  %filled = load %gc, ptr %memory ; blamed
  ret void
}

;;; a union is copied in, and its payload read as a pointer
; ERROR: whose type does not show it there
declare void @llvm.memcpy.p0.p1.i64(ptr, %gc, i64, i1)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %union = alloca [2 x i64]
  call void @llvm.memcpy.p0.p1.i64(ptr %union, %gc %p, i64 16, i1 false)
  call void @gc_collect()
  %payload = load %gc, ptr %union ; blamed
  ret void
}

;;; slots are filled from words
; ERROR: whose type does not show it there
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %plain = alloca [4 x i64]
  %typed = alloca { i64, %gc, i64 }
  call void @escape(ptr %plain)
  call void @llvm.memcpy.p0.p0.i64(ptr %typed, ptr %plain, i64 24, i1 false) ; blamed
  call void @escape(ptr %typed)
  ret void
}

;;; a union leaves as words
; ERROR: whose type does not show it there
define [1 x i64] @run(%gc %p) gc "stackmap" {
  %union = alloca [1 x i64]
  store %gc %p, ptr %union ; blamed
  %words = load [1 x i64], ptr %union
  ret [1 x i64] %words
}

;;; a callee stores a pointer in bytes
; ERROR: in fill, a GC pointer is kept in an alloca
define void @fill(ptr %to, %gc %p) gc "stackmap" {
  store %gc %p, ptr %to
  ret void
}
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca [8 x i8]
  call void @fill(ptr %memory, %gc %p) ; blamed
  ret void
}

;;; a number is stored in a slot
; ERROR: something else is stored
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca %gc
  store i64 %n, ptr %memory ; blamed
  call void @escape(ptr %memory)
  ret void
}

;;; a global's number is stored in a slot
; ERROR: something else is stored
@counter = global i64 1
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca %gc
  %number = load i64, ptr @counter
  store i64 %number, ptr %memory ; blamed
  call void @escape(ptr %memory)
  ret void
}

;;; a copy is stored in a slot late
; ERROR: something else is stored
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca %gc
  %bits = load volatile i64, %gc %p
  call void @gc_collect()
  store i64 %bits, ptr %memory ; blamed
  call void @escape(ptr %memory)
  ret void
}

;;; a callee stores a number in a slot
; ERROR: in fill, something else is stored
define void @fill(ptr %to, i64 %n) gc "stackmap" {
  store i64 %n, ptr %to
  ret void
}
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca %gc
  call void @fill(ptr %memory, i64 %n) ; blamed
  ret void
}

;;; a slot is filled with a pattern
; ERROR: something else is stored
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca %gc
  call void @llvm.memset.p0.i64(ptr %memory, i8 -86, i64 8, i1 false) ; blamed
  call void @escape(ptr %memory)
  ret void
}

;;; stored through a choice of two allocas of bytes
; ERROR: whose type does not show it
define void @run(%gc %p, i1 %which) gc "stackmap" {
  %first = alloca [8 x i8]
  %second = alloca [8 x i8]
  %either = select i1 %which, ptr %first, ptr %second
  store %gc %p, ptr %either ; blamed
  call void @escape(ptr %either)
  ret void
}

;;; stored by a callee at a variable place in an alloca of bytes
; ERROR: whose type does not show it
define void @run(ptr %out, i64 %i, %gc %p) gc "stackmap" {
  %place = getelementptr %gc, ptr %out, i64 %i
  store %gc %p, ptr %place ; blamed
  ret void
}
define void @owner(%gc %p, i64 %n) gc "stackmap" {
  %bytes = alloca [16 x i8]
  call void @run(ptr %bytes, i64 %n, %gc %p)
  call void @escape(ptr %bytes)
  ret void
}

;;; a variable size, and too many fields
; ERROR: over 256 fields of them
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca { [257 x %gc], i64 }, i64 %n ; blamed
  call void @escape(ptr %memory)
  ret void
}

;;; in the GC pointers' address space
; ERROR: an alloca is in the GC pointers' address space
define void @run(%gc %p, i64 %n) gc "stackmap" {
  %memory = alloca i64, addrspace(1)
  store volatile i64 %n, %gc %memory
  ret void
}
