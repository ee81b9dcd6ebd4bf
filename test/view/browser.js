import { chromium } from 'playwright-core';
import { findProgram } from '../support/programs.js';

export const launchBrowser = () => chromium.launch({ executablePath: findProgram('chromium') });
