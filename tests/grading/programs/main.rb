mode = gets.strip
raise mode if mode == "crash"
nil while mode == "loop"
kept = []
kept << "x" * (8 << 20) while mode == "hog"
puts mode
