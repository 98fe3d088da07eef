use std::fs;

use faro_shuffle::{Env, ErrorKind, MapIndex, PageManager};

use crate::support::{RESOURCES, Rig, settings, spec};

async fn assert_map_1_is_lost(rig: &Rig, what: &str) -> String {
    let error = rig.read(0..4).await.err().unwrap_or_else(|| panic!("{what} went unnoticed"));
    assert_eq!((error.kind(), error.map()), (ErrorKind::Lost, Some(MapIndex(1))), "{what}: {error}");
    error.to_string()
}

#[tokio::test]
async fn every_cut_and_every_changed_byte_of_a_data_file_is_laid_to_its_map() {
    let mut rig = Rig::new(spec(3, 4)).await;
    rig.write(20, 10).await;
    let path = rig.file(1, "data");
    let whole = fs::read(&path).unwrap();
    for at in 0..whole.len() {
        fs::write(&path, &whole[..at]).unwrap();
        assert!(assert_map_1_is_lost(&rig, "a cut").await.contains("cut short"));
        let mut changed = whole.clone();
        changed[at] ^= 1 << (at % 8);
        fs::write(&path, changed).unwrap();
        assert_map_1_is_lost(&rig, "a changed byte").await;
    }
}

#[tokio::test]
async fn no_fault_of_an_index_gives_wrong_records() {
    let mut rig = Rig::new(spec(3, 4)).await;
    rig.write(40, 10).await;
    let path = rig.file(1, "index");
    let whole = fs::read(&path).unwrap();
    let _driver = std::mem::replace(&mut rig.manager, PageManager::new(settings(&[]), RESOURCES, Env::system()));
    let mut noticed = 0;
    for at in 0..whole.len() {
        fs::write(&path, &whole[..at]).unwrap();
        assert_map_1_is_lost(&rig, "a cut").await;
        let mut changed = whole.clone();
        changed[at] ^= 0x84;
        fs::write(&path, changed).unwrap();
        for partition in 0..4 {
            // Another process, since what this one has read ahead would hide the file.
            rig.manager = PageManager::new(settings(&[]), RESOURCES, Env::system());
            if let Err(error) = rig.read(partition..partition + 1).await {
                assert_eq!((error.kind(), error.map()), (ErrorKind::Lost, Some(MapIndex(1))), "{error}");
                noticed += 1;
            }
        }
    }
    assert!(noticed >= whole.len());
}

#[tokio::test]
async fn a_missing_file_or_another_maps_is_laid_to_its_map() {
    for kind in ["data", "index"] {
        let mut rig = Rig::new(spec(3, 4)).await;
        rig.write(40, 10).await;
        let path = rig.file(1, kind);
        fs::remove_file(&path).unwrap();
        assert!(assert_map_1_is_lost(&rig, "a missing file").await.contains(path.to_str().unwrap()));
    }
    let mut rig = Rig::new(spec(3, 4)).await;
    rig.write(40, 10).await;
    for kind in ["data", "index"] {
        fs::copy(rig.file(0, kind), rig.file(1, kind)).unwrap();
    }
    assert_map_1_is_lost(&rig, "another map's output").await;
}

#[tokio::test]
async fn damage_deep_in_a_long_partition_is_found() {
    let mut rig = Rig::new(spec(2, 4)).await;
    rig.write(2, 9 << 20).await;
    let path = rig.file(1, "data");
    let mut bytes = fs::read(&path).unwrap();
    bytes[5 << 20] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert!(assert_map_1_is_lost(&rig, "a changed byte").await.contains("damaged"));
}
