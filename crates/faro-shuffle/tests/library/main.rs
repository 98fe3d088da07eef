//! The library as an engine uses it. Every case runs on the local store, and on real workers.

mod cases;
mod dependent;
mod failures;
mod model;
mod partitioners;
mod rig;

macro_rules! on_both_stores {
    ($($module:ident::$case:ident,)*) => {
        mod local {
            $(#[test]
            fn $case() {
                crate::$module::$case(&crate::rig::Rig::local());
            })*
        }

        mod remote {
            $(#[test]
            fn $case() {
                crate::$module::$case(&crate::rig::Rig::remote());
            })*
        }
    };
}

on_both_stores! {
    model::any_plan_budget_and_range_gives_the_records_of_a_simple_model,
    cases::a_shuffle_and_its_statuses_cross_between_managers_as_bytes,
    cases::only_the_winning_attempt_is_read,
    cases::both_ends_spill_and_merge_within_the_pool,
    cases::few_keys_are_combined_without_a_spill,
    cases::a_reader_with_no_memory_merges_in_several_passes,
    cases::records_larger_than_the_pool_are_sorted_and_combined,
    cases::tasks_that_share_a_small_pool_all_finish,
    cases::shuffles_with_no_maps_or_no_records_are_empty,
    cases::it_can_be_called_from_asynchronous_code,
    failures::wrong_winners_ranges_and_plans_are_refused,
    failures::an_unregistered_shuffle_is_lost_and_its_files_go,
    failures::a_partition_out_of_range_fails_the_writer_for_good,
    failures::a_panic_in_the_combiner_fails_the_writer_for_good,
    failures::a_spill_cut_short_fails_the_reader_for_good,
    failures::dropped_and_cancelled_tasks_leave_no_memory_or_spills,
}
