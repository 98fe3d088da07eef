use faro_shuffle::WriterKind::{Bypass, Serialized, Sort};
use faro_shuffle::{Env, PageManager, ShuffleHandle, ShuffleSpec, StoreKind, WriterKind};

use crate::support::{RESOURCES, Rig, settings, spec};

#[tokio::test]
async fn the_first_writer_that_suits_is_chosen_and_the_handle_carries_it() {
    for (threshold, partitions, combine, movable, writer, reason) in [
        (200, 200, false, true, Bypass, "200 partitions are within"),
        (200, 201, false, true, Serialized, "201 partitions are over the bypass threshold of 200"),
        (200, 1 << 24, false, true, Serialized, "can be moved"),
        (200, (1 << 24) + 1, false, true, Sort, "16777217 partitions are over the serialized writer's"),
        (200, 1, true, true, Sort, "combines"),
        (200, 201, true, true, Sort, "combines"),
        (200, 200, false, false, Bypass, "within"),
        (200, 201, false, false, Sort, "cannot be moved"),
        (0, 1, false, true, Serialized, "threshold of 0"),
        (500, 500, false, false, Bypass, "threshold of 500"),
    ] {
        let spec = ShuffleSpec { combine, movable, ..spec(1, partitions) };
        let settings = settings(&[("bypass.threshold", &threshold.to_string())]);
        let manager = PageManager::new(settings, RESOURCES, Env::system());
        let handle = ShuffleHandle::from_bytes(&manager.register_shuffle(spec).await.unwrap().to_bytes()).unwrap();
        assert_eq!((handle.writer_kind(), handle.spec()), (writer, spec));
        assert_eq!(handle.store(), StoreKind::Local { reason: "faro.cluster is not set" });
        let (_, why) = WriterKind::choose(&spec, threshold);
        assert!(why.contains(reason), "{why}");
    }
}

#[tokio::test]
#[ignore = "takes a gibibyte of memory"]
async fn shuffles_on_both_sides_of_the_serialized_writers_limit_are_written_and_read() {
    for partitions in [1 << 24, (1 << 24) + 1] {
        let mut rig = Rig::new(spec(1, partitions)).await;
        assert!(rig.write(3000, 2000).await[0].local.as_ref().unwrap().spills > 0);
        rig.read(0..partitions).await.unwrap();
    }
}
