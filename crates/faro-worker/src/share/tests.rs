use proptest::prelude::*;
use tokio::task::JoinSet;

use super::*;

fn party(tenant: &str, app: u128) -> Party {
    Party { tenant: tenant.into(), app: AppId(app) }
}

/// What each of `parties` has been served after many turns, if it always waits and each of its turns costs the same.
fn served(shares: &mut Shares, parties: &[(Party, u64)]) -> Vec<u64> {
    let mut served = vec![0; parties.len()];
    while served.iter().sum::<u64>() < 12_000 {
        let next = (0..parties.len()).min_by_key(|&index| shares.rank(&parties[index].0)).unwrap();
        shares.charge(&parties[next].0, parties[next].1);
        served[next] += parties[next].1;
    }
    served
}

#[test]
fn tenants_are_served_alike_and_so_are_the_applications_of_each() {
    let parties = [(party("a", 1), 1), (party("b", 2), 50), (party("b", 3), 1), (party("b", 4), 7)];
    let served = served(&mut Shares::default(), &parties);
    assert!(served.iter().zip([6000, 2000, 2000, 2000]).all(|(got, due)| got.abs_diff(due) <= 50), "{served:?}");
}

#[test]
fn idleness_earns_no_credit() {
    let (mut shares, parties) = (Shares::default(), [(party("a", 1), 1), (party("a", 2), 1), (party("b", 3), 1)]);
    served(&mut shares, &parties[..1]);
    let served = served(&mut shares, &parties);
    assert!(served.iter().zip([3000, 3000, 6000]).all(|(got, due)| got.abs_diff(due) <= 1), "{served:?}");
}

#[tokio::test(start_paused = true)]
async fn a_transfer_that_waits_for_its_client_holds_no_thread() {
    let (threads, slow, other) = (Threads::new(1), party("", 1), party("", 2));
    threads.run(&other, 0, async {}).await;
    tokio::select! {
        biased;
        () = threads.run(&slow, 0, std::future::pending()) => unreachable!(),
        () = threads.run(&other, 0, async {}) => {}
        () = tokio::time::sleep(std::time::Duration::from_secs(1)) => panic!("the thread is held"),
    }
}

#[tokio::test(start_paused = true)]
async fn one_transfer_overtakes_the_hundred_of_another_application() {
    let (threads, order) = (Arc::new(Threads::new(1)), Arc::new(parking_lot::Mutex::new(Vec::new())));
    threads.run(&party("", 2), 0, async {}).await;
    let transfer = |app| {
        let (threads, order) = (threads.clone(), order.clone());
        async move { threads.run(&party("", app), 1 << 20, async { order.lock().push(app) }).await }
    };
    [1; 100].into_iter().chain([2]).map(transfer).collect::<JoinSet<_>>().join_all().await;
    let place = order.lock().iter().position(|&app| app == 2).unwrap();
    assert!(place <= 2, "{place}");
}

proptest! {
    #[test]
    fn no_order_of_growth_passes_the_grace_or_refuses_the_smaller_holder_first(
        steps in prop::collection::vec((0..40_usize, 1..60_u64), 0..400),
    ) {
        let mut held = [0; 40];
        for (holder, len) in steps {
            let total = held.iter().sum::<u64>() + len;
            if fits(held[holder] + len, total, 1000, 500) {
                held[holder] += len;
            } else {
                prop_assert!(total > 1000);
                prop_assert!(held.iter().all(|&own| own < held[holder] || !fits(own + len, total, 1000, 500)));
            }
            prop_assert!(held.iter().sum::<u64>() <= 1500 && held[holder] <= 1000);
        }
    }
}
