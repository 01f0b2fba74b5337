/** The guide's Java program: most of its time is in a loop of its own. */
public class Main {
    static int inner(int turns) {
        int hash = 1;
        for (int turn = 0; turn < turns; turn++) hash = hash * 31 + (hash >> 3) + turn;
        return hash;
    }

    public static void main(String[] arguments) {
        int sum = 0;
        for (int round = 0; round < 100; round++) sum += inner(3000000);
        System.out.println(sum);
    }
}
