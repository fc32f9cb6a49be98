pub enum RequestObject {}
