/** Threads queue for one monitor. Prints the microseconds that they waited. */
public class Monitor {
    private static final Object LOCK = new Object();
    private static long waitedNanos;

    private static void update() {
        long start = System.nanoTime();
        synchronized (LOCK) {
            waitedNanos += System.nanoTime() - start;
            try {
                Thread.sleep(10);
            } catch (InterruptedException unexpected) {
                throw new IllegalStateException(unexpected);
            }
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread[] threads = new Thread[6];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> {
                for (int turn = 0; turn < 20; turn++) {
                    update();
                }
            });
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("a Java monitor 0 " + waitedNanos / 1000);
    }
}
