; Each line that is printed stands after its form.

(define fibonacci (lambda (n) (if (< n 2) n (+ (fibonacci (- n 1)) (fibonacci (- n 2))))))
(print (fibonacci 15)) ; 610

; Without tail calls, this would overflow the stack.
(define count-down (lambda (n total) (if (eq? n 0) total (count-down (- n 1) (+ total n)))))
(print (count-down 200000 0)) ; 20000100000

; Marks spare a minor collection nearly all of this stack.
(define range (lambda (from to) (if (< from to) (cons from (range (+ from 1) to)) '())))
(define sum (lambda (list) (if list (+ (car list) (sum (cdr list))) 0)))
(print (sum (range 0 2000))) ; 1999000

; The closure grows old, and then needs the write barrier.
(define make-stack (lambda (items) (lambda (item) (set! items (cons item items)))))
(define push (make-stack '()))
(push 'first)
(fibonacci 10)
(print (push '(second list))) ; ((second list) first)

(define insert (lambda (n list)
  (if (if list (< (car list) n) '()) (cons (car list) (insert n (cdr list))) (cons n list))))
(define sort (lambda (list) (if list (insert (car list) (sort (cdr list))) '())))
(print (sort '(31 4 15 -9 26 5 3))) ; (-9 3 4 5 15 26 31)
