"""The schema-guided tracker."""
