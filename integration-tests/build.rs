//! Marks the tests on public data as ignored when that data's folder is not given.

fn main() {
    println!("cargo::rerun-if-env-changed=FANFARE_TEST_DATA");
    println!("cargo::rustc-check-cfg=cfg(test_data)");
    if std::env::var_os("FANFARE_TEST_DATA").is_some_and(|folder| !folder.is_empty()) {
        println!("cargo::rustc-cfg=test_data");
    }
}
