pub enum MessageObject {}
