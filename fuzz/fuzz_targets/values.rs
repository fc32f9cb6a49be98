#![cfg_attr(fuzzing, no_main)]

tramline_fuzz::target!(tramline_fuzz::values::run);
