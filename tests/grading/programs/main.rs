fn main() {
    let mode = std::io::stdin().lines().next().unwrap().unwrap();
    assert_ne!(mode, "crash");
    while mode == "loop" {}
    let mut kept = vec![];
    while mode == "hog" {
        kept.push(std::hint::black_box(vec![1u8; 8 << 20]));
    }
    println!("{mode}");
}
