; Ordinary landing pads. Two invokes share a clean-up that resumes, and a catch reads its exception.
; RESULT: 54213
; SHOWS: run root
@_ZTIm = external constant ptr
@cleaned = global i64 0
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @llvm.eh.typeid.for(ptr)

define void @cleaner(%gc %p) #0 gc "stackmap" personality ptr @__gxx_personality_v0 {
entry:
  %index = call i64 @opaque(i64 3)
  %inside = getelementptr i64, %gc %p, i64 %index
  %own = invoke %gc @box(i64 200) to label %next unwind label %clean
next:
  invoke void @collect_and_throw(i64 4000) to label %never unwind label %clean
never:
  unreachable
clean:
  %held = phi %gc [ %p, %entry ], [ %own, %next ]
  %exception = landingpad { ptr, i32 } cleanup
  call void @gc_collect()
  %v = load i64, %gc %inside
  %w = load i64, %gc %held
  %sum = add i64 %v, %w
  store i64 %sum, ptr @cleaned
  resume { ptr, i32 } %exception
}

define i64 @run() #0 gc "stackmap" personality ptr @__gxx_personality_v0 {
  %kept = call %gc @box(i64 50000)
  %given = call %gc @box(i64 10)
  invoke void @cleaner(%gc %given) to label %wrong unwind label %pad
pad:
  %exception = landingpad { ptr, i32 } catch ptr @_ZTIm
  %selector = extractvalue { ptr, i32 } %exception, 1
  %wanted = call i32 @llvm.eh.typeid.for(ptr @_ZTIm)
  %matches = icmp eq i32 %selector, %wanted
  br i1 %matches, label %caught, label %wrong
caught:
  %header = extractvalue { ptr, i32 } %exception, 0
  %payload = call ptr @__cxa_begin_catch(ptr %header)
  %thrown = load i64, ptr %payload
  call void @__cxa_end_catch()
  %v = load i64, %gc %kept
  %w = load i64, ptr @cleaned
  %both = add i64 %v, %w
  %sum = add i64 %both, %thrown
  ret i64 %sum
wrong:
  ret i64 0
}
