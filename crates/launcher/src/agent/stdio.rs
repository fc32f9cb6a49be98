//! Forwarding the ranks' output to the head, and the head's input to its readers, each no faster than it is taken.

use mio::Interest;

use super::state::{Agent, Event};
use crate::messages::{MAX_UNACKED_OUTPUT, ToHead};
use crate::spec::Stream;

const STREAMS: [Stream; 2] = [Stream::Out, Stream::Err];

impl Agent {
    /// Takes more input for the ranks that read it, or if there are no bytes, its end.
    pub(super) fn queue_stdin(&mut self, bytes: &[u8]) {
        self.owes_stdin_ack = !bytes.is_empty();
        self.stdin.retain(|_| !bytes.is_empty());
        self.stdin.iter_mut().for_each(|(_, queue)| queue.push(bytes));
    }

    /// Gives those ranks what they will take. More is asked for when all have taken it, or closed their input.
    pub(super) fn forward_stdin(&mut self) {
        if !self.owes_stdin_ack {
            return;
        }
        self.stdin.retain_mut(|(pipe, queue)| queue.flush(&*pipe));
        self.owes_stdin_ack = false;
        for (pipe, _) in self.stdin.iter().filter(|(_, queue)| !queue.is_empty()) {
            self.poller.watch(pipe, Interest::WRITABLE, Event::Other);
            self.owes_stdin_ack = true;
        }
        if !self.owes_stdin_ack {
            self.head.send(if self.stdin.is_empty() { &ToHead::StdinClosed } else { &ToHead::StdinAck });
        }
    }

    pub(super) fn open_outputs(&mut self, index: usize) {
        self.open_outputs += STREAMS.len();
        STREAMS.into_iter().for_each(|stream| self.watch_output(index, stream));
    }

    fn watch_output(&mut self, index: usize, stream: Stream) {
        self.ranks[index].output(stream).watch(&mut self.poller, Event::Output(index, stream));
    }

    pub(super) fn on_output(&mut self, index: usize, stream: Stream) {
        let output = self.ranks[index].output(stream);
        if output.is_open() && !std::mem::replace(&mut output.is_queued, true) {
            self.ready_outputs.push_back((index, stream));
        }
    }

    /// Reads once from each output that is ready, in turn, while the head keeps up.
    pub(super) fn forward_outputs(&mut self) {
        while self.unacked_output < MAX_UNACKED_OUTPUT
            && let Some((index, stream)) = self.ready_outputs.pop_front()
        {
            let output = self.ranks[index].output(stream);
            let bytes = output.read();
            output.is_queued = false;
            self.open_outputs -= usize::from(!output.is_open());
            self.watch_output(index, stream);
            self.send_output(index, stream, bytes);
        }
    }

    /// Forwards all that the ranks have written.
    pub(super) fn close_outputs(&mut self) {
        for index in 0..self.ranks.len() {
            for stream in STREAMS {
                let bytes = self.ranks[index].output(stream).close();
                self.send_output(index, stream, bytes);
            }
        }
    }

    pub(super) fn send_output(&mut self, index: usize, stream: Stream, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.unacked_output += bytes.len();
            self.head.send(&ToHead::Output { rank: self.ranks[index].number, stream, bytes });
        }
    }
}
