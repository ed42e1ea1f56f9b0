// checksum FILE slow|fixed: sums 16-byte records, read without or with a buffer.
use std::fs::File;
use std::io::{BufReader, Read};

#[inline(never)]
fn sum_records(reader: &mut dyn Read) -> u128 {
    let mut record = [0; 16];
    let mut sum = 0u128;
    while reader.read_exact(&mut record).is_ok() {
        sum = sum.wrapping_add(u128::from_le_bytes(record));
    }
    sum
}

fn main() -> std::io::Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let mut file = File::open(&arguments[1])?;
    let sum = match arguments[2].as_str() {
        "slow" => sum_records(&mut file),
        _ => sum_records(&mut BufReader::with_capacity(1 << 20, file)),
    };
    println!("{sum}");
    Ok(())
}
