"""From pictures to the joints of everyone in them. Pictures are never kept."""
