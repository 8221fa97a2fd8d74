; An absent value's pointer is undefined. On x86-64 its register still holds the key.
; RESULT: 42
%option = type { i1, %gc }

define %option @find(i64 %first, i64 %second, i64 %key) #0 gc "stackmap" {
  %is_there = icmp eq i64 %key, 0
  br i1 %is_there, label %some, label %none
some:
  %box = call %gc @box(i64 1)
  %found = insertvalue %option { i1 true, %gc poison }, %gc %box, 1
  ret %option %found
none:
  ret %option { i1 false, %gc undef }
}

define i64 @run() #0 gc "stackmap" {
  %key = call i64 @opaque(i64 4664)
  %option = call %option @find(i64 %key, i64 %key, i64 %key)
  %pointer = extractvalue %option %option, 1
  call void @gc_collect()
  %address = ptrtoint %gc %pointer to i64
  %result = add i64 %address, 42
  ret i64 %result
}
