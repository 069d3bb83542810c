// The generated reference pages. CI compares them, so that no change to the public surface goes unseen.
import './api-report.ts';
import './command-reference.ts';
import './released-api.ts';
