import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;

/** Records FILE slow|fixed: writes 8-byte records without or with a buffer. */
public class Records {
    static void writeRecords(OutputStream stream) throws IOException {
        try (var output = new DataOutputStream(stream)) {
            for (long index = 0; index < 1_000_000; index++)
                output.writeLong(index);
        }
    }

    public static void main(String[] arguments) throws IOException {
        var file = new FileOutputStream(arguments[0]);
        writeRecords(arguments[1].equals("fixed") ? new BufferedOutputStream(file, 1 << 20) : file);
    }
}
