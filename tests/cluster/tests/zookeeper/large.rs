//! A cluster that is larger than a master's working set.

use faro_cluster_tests::Registered;

use crate::SECOND;

#[test]
fn a_master_greets_only_its_stretch_of_the_cluster_and_finds_a_holder_that_moves() {
    let mut cluster = Registered::new(20 * SECOND);
    cluster.add(400);
    let driver = cluster.driver(&[("replicas", "1")]);
    driver.until("the first greetings", || driver.master.open() >= 192);
    let shuffle = driver.written(100_000, 3000);
    let holders = cluster.holders();
    assert!(holders.len() > 64 && holders.len() <= 128, "{} holders", holders.len());
    assert!(shuffle.handle.to_bytes().len() < 256_000);
    driver.until("the master to keep to its stretch", || driver.master.open() <= 192 + 64);

    for &worker in &holders[..4] {
        cluster.stop(worker);
        cluster.start(worker).unwrap();
    }
    assert_eq!(driver.read(&shuffle), 3000);
    driver.run(driver.driver.stop());
    driver.until("the workers to free it", || cluster.holders().is_empty());
}
