dnl Counts down, and defines and rewrites a macro at each step.
define(`step', `define(`name_'eval($1 % 1000), translit(`word-$1', `a-z', `A-Z'))len(defn(`name_'eval($1 % 1000)))')dnl
define(`count', `ifelse($1, 0, `', `step($1)
count(decr($1))')')dnl
count(150000)
