//! `faro inspect`.

use rustix::process::Signal;

use crate::rig::Rig;
use crate::support::{faro, run};

#[test]
fn a_file_is_listed_and_damage_to_any_part_is_found() {
    let mut rig = Rig::new(1);
    let app = rig.app("app-1", "etl", "ann");
    app.push(0, 1).unwrap();
    rig.workers[0].signal(Signal::TERM);
    assert!(rig.workers[0].child.wait().unwrap().success());
    let mut files = rig.path("w0").read_dir().unwrap().map(|file| file.unwrap().path());
    let file = files.find(|file| file.extension().is_some_and(|extension| extension == "data")).unwrap();
    let (sound, copy) = (std::fs::read(&file).unwrap(), rig.path("copy"));
    let inspect = |path: &std::path::Path, bytes: &[u8]| {
        std::fs::write(path, bytes).unwrap();
        run(faro(&["inspect"]).arg(path))
    };

    inspect(&copy, &sound).expect(0, &[&app.identity.app().to_string(), "0-3", "intact", "no damage"]);
    assert_eq!(run(faro(&["inspect", "--partitions"]).arg(&file)).out.matches("intact").count(), 4);
    for at in (0..120).step_by(5).chain((120..sound.len()).step_by(499)) {
        let mut damaged = sound.clone();
        damaged[at] ^= 1;
        inspect(&file, &damaged).expect(3, &["DAMAGED"]);
    }
    inspect(&file, &[&sound[..sound.len() - 1], b"x"].concat()).expect(3, &["a block of partition 3 at byte"]);
    inspect(&file, &sound[..sound.len() - 1]).expect(3, &["cut short", "0-2"]);
    inspect(&copy, b"hello").expect(1, &["copy", "those of a data file"]);
    run(faro(&["inspect"]).arg(rig.path("missing"))).expect(1, &["cannot read", "missing"]);
}
