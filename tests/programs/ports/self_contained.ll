; It names no symbol, so a copy of its code runs anywhere.
define i64 @entry(%gc %box, ptr %collect) #0 gc "stackmap" {
  call void %collect()
  %number = load i64, %gc %box
  ret i64 %number
}
