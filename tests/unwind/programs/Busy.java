/** Works for so many milliseconds, after loading the library that it is given, if any. */
public class Busy {
    static int spin(int x) {
        for (int i = 0; i < 100000; i++)
            x ^= i * x + 1;
        return x;
    }

    public static void main(String[] words) throws Exception {
        System.out.println(ProcessHandle.current().pid());
        if (words.length > 1)
            System.load(words[1]);
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + Long.parseLong(words[0]) * 1000000;
        for (int x = 0; clock.getCurrentThreadCpuTime() < end || x == 42;)
            x = spin(x);
    }
}
