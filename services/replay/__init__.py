"""Files to the service, at their own pace or faster."""
