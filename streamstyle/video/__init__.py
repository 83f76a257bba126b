"""From pictures to joints, with OpenCV and MediaPipe. Pictures are never kept."""
