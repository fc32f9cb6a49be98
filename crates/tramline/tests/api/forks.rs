use tramline::Window;

use crate::everywhere;

#[test]
fn a_child_of_fork_is_refused_and_its_destructors_do_nothing() {
    everywhere(2, |world| {
        let other = 1 - world.rank();
        let mut window = Window::<u32>::new(&world, 1)?;
        for returns in [false, true] {
            let epoch = window.fence()?;
            epoch.put(&[1], other, 0)?;
            // SAFETY: the C library lets a child allocate, and this one takes no other thread's lock.
            let child = unsafe { libc::fork() };
            if child == 0 {
                let errors = [world.send(&[9u32], other, 0), world.barrier(), epoch.put(&[9], other, 0)];
                assert!(
                    errors.iter().all(|result| result.as_ref().unwrap_err().to_string().contains("fork"))
                );
                return if returns { Ok(()) } else { Err("the child fails alone".into()) };
            }
            let mut status = 0;
            // SAFETY: the status is writable.
            assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
            assert_eq!((libc::WIFEXITED(status), libc::WEXITSTATUS(status)), (true, i32::from(!returns)));
            epoch.close()?;
            assert_eq!(*window.local()?, [1]);
            let mut got = [0u32];
            world.send(&[2u32], other, 0)?;
            world.recv(&mut got, other, 0)?;
            assert_eq!(got, [2]);
        }
        Ok(())
    });
}
