import java.util.*;

public class Solution {
  public static void main(String[] arguments) {
    String mode = new Scanner(System.in).next();
    if (mode.equals("crash")) throw new IllegalStateException(mode);
    while (mode.equals("loop")) {}
    for (List<byte[]> kept = new ArrayList<>(); mode.equals("hog"); ) kept.add(new byte[8 << 20]);
    System.out.println(mode);
  }
}
