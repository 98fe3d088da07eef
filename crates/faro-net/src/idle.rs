//! The idle connections of one application in one process. However many servers it talks to, their number is bounded:
//! past the limit, the one unused for longest is closed.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// Two for each worker of the widest shuffle with two copies, and half of a default descriptor limit.
const LIMIT: usize = 512;

/// One server's share of the idle connections.
pub struct Idle<T> {
    owner: u64,
    pool: Arc<Mutex<Pool<T>>>,
}

struct Pool<T> {
    owners: u64,
    /// Least recently used first.
    connections: VecDeque<(u64, T)>,
}

impl<T> Default for Idle<T> {
    fn default() -> Self {
        Self { owner: 0, pool: Arc::new(Mutex::new(Pool { owners: 0, connections: VecDeque::new() })) }
    }
}

impl<T> Idle<T> {
    /// Another server's share.
    pub fn sibling(&self) -> Self {
        let mut pool = self.pool.lock();
        pool.owners += 1;
        Self { owner: pool.owners, pool: self.pool.clone() }
    }

    /// This server's most recently used connection.
    pub fn take(&self) -> Option<T> {
        let connections = &mut self.pool.lock().connections;
        let at = connections.iter().rposition(|(owner, _)| *owner == self.owner)?;
        connections.remove(at).map(|(_, connection)| connection)
    }

    pub fn put(&self, connection: T) {
        let connections = &mut self.pool.lock().connections;
        if connections.len() == LIMIT {
            connections.pop_front();
        }
        connections.push_back((self.owner, connection));
    }

    pub fn clear(&self) {
        self.pool.lock().connections.retain(|(owner, _)| *owner != self.owner);
    }
}

impl<T> Drop for Idle<T> {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_servers_together_keep_only_the_most_recently_used_connections() {
        let first = Idle::default();
        let servers: Vec<_> = (0..256).map(|_| first.sibling()).collect();
        for round in 0..16 {
            servers.iter().enumerate().for_each(|(index, server)| server.put((index, round)));
        }
        assert_eq!(first.pool.lock().connections.len(), LIMIT);
        servers[3].clear();
        assert_eq!((first.take(), servers[3].take()), (None, None));
        assert_eq!([(); 3].map(|()| servers[7].take()), [Some((7, 15)), Some((7, 14)), None]);
    }
}
