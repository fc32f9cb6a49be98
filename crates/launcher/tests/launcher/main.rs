mod hosts;
mod jobs;
