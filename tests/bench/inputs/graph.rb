# Links each word of a file to the next, and describes each word's followers.
links = Hash.new { |hash, word| hash[word] = [] }
File.foreach(ARGV[0]) { |line| line.split.each_cons(2) { |word, following| links[word] << following } }
puts links.map { |word, others| "#{word}: #{others.tally.sort.flatten.join(' ')}" }.sum(&:size)
