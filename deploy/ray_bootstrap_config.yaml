# Keep this in the home folder of whoever runs `ray start --head`. Without it the head asks the cloud providers'
# metadata addresses where it is running, even with the dashboard and usage statistics off.
provider:
  type: local
