//! A task's side of the master's ledger, for [declared](crate::ShuffleSpec::declared) shuffles.

use std::collections::BTreeSet;

use faro_format::PartitionId;
use faro_net::ledger::{ATTEMPTS_AT_ONCE, Consult, Loss, SET_LIMIT, Stretch};
use faro_net::message::{Reply, Request};

use super::RemoteStore;
use crate::{Error, ErrorKind, Input, Result, Source};

impl RemoteStore {
    /// The pairs of `sources` that have data.
    pub(crate) async fn consult(&self, mut sources: &[Source]) -> Result<Vec<Input>> {
        let (mut inputs, mut unknown, all) = (Vec::new(), BTreeSet::new(), sources);
        while !sources.is_empty() {
            // Where each source's pairs end, in the numbering of this request.
            let sums = sources.iter().take(ATTEMPTS_AT_ONCE).scan(0, |end, source| {
                *end += source.partitions.len() as u32;
                Some(*end).filter(|&end| end <= SET_LIMIT)
            });
            let ends: Vec<u32> = sums.collect();
            let asked = sources.split_off(..ends.len()).expect("each end is a source's");
            let request =
                Request::Consult(Consult { shuffle: self.id.0, stretches: asked.iter().map(stretch).collect() });
            let read = |reply| match reply {
                Reply::Declared(declared) => Some((declared.pairs.below(ends[ends.len() - 1])?, declared.unknown)),
                _ => None,
            };
            let (pairs, strangers) = self.links.ask_master(&request, read).await?;
            unknown.extend(strangers);
            inputs.extend(pairs.into_iter().map(|number| {
                let at = ends.partition_point(|&end| end <= number);
                let Source { map, attempt, ref partitions } = asked[at];
                Input { map, attempt, partition: PartitionId(partitions.end - (ends[at] - number)) }
            }));
        }
        let missing = || all.iter().filter(|source| unknown.contains(&source.attempt.0));
        let Some(Source { map, attempt, .. }) = missing().next() else { return Ok(inputs) };
        let cause = format_args!("the master has no output of map {map} (attempt {attempt}): it was lost or withdrawn");
        Err(Error::new(ErrorKind::Lost, cause).of_maps(missing().map(|source| source.map)))
    }

    /// Tells the master which of `sources` are lost, if that is what ended their reader.
    pub(crate) async fn report_loss(&self, sources: &[Source], error: &Error) {
        let lost = sources.iter().filter(|source| error.maps().binary_search(&source.map).is_ok());
        let attempts: Vec<_> = lost.map(|source| source.attempt.0).collect();
        for attempts in attempts.chunks(ATTEMPTS_AT_ONCE) {
            // The engine learns of these maps from the error too, so a master that is away costs only more restarts.
            if self.tell(&Request::Loss(Loss { shuffle: self.id.0, attempts: attempts.to_vec() })).await.is_err() {
                break;
            }
        }
    }

    /// Returns once the master has acted on `request`.
    pub(super) async fn tell(&self, request: &Request) -> Result<()> {
        self.links.ask_master(request, |reply| matches!(reply, Reply::Done(())).then_some(())).await
    }
}

fn stretch(source: &Source) -> Stretch {
    Stretch { attempt: source.attempt.0, start: source.partitions.start, len: source.partitions.len() as u32 }
}
