/* Layouts, to the column. output.txt is what it prints, from the FUNCTION:NAME column on. */
struct point { int x; char name[4]; } points[2];

BEGIN { trace(1); trace((char)2); trace(3L); trace("four"); }
BEGIN { printf("%5d|%-5d|%05x|%#o|%c|%.2s|%S|%*d|%u|%Y", -1, 2, 255, 8, 'c', "string", "a\n", 3, 4, -1, 86400000000000); }
BEGIN { points[1].x = 7; points[1].name[0] = 'p'; tracemem(&points[1], 8); print(&points[1]); }
BEGIN { s = speculation(); } BEGIN { speculate(s); printf("dropped"); } BEGIN { discard(s); }
BEGIN { s = speculation(); } BEGIN { speculate(s); printf("committed"); } BEGIN { commit(s); }

BEGIN {
    @count["b", 2] = count(); @count["a", 1] = count(); @count["a", 1] = count();
    @low = min(5); @low = min(-3); @high = max(-5); @mean = avg(1); @mean = avg(4); @spread = stddev(2); @spread = stddev(10);
    @power = quantize(3); @power = quantize(9, 3); @signs = quantize(-1, -2); @signs = quantize(1, 2);
    @linear = lquantize(-1, 0, 20, 10); @linear = lquantize(25, 0, 20, 10); @both = llquantize(250, 10, 1, 2, 10);
    @x["k"] = sum(10); @x["l"] = sum(20); @x["m"] = sum(30); @y["l"] = max(4);
    trunc(@x, 2); normalize(@x, 10); printa("\n%s %@d %@d", @x, @y);
    clear(@x); @x["l"] = sum(50); setopt("aggsortrev"); printa(@x); setopt("aggsortrev", "no");
    exit(0);
}
